"""The test that classes exist: people are scarcer between them than one population explains."""
