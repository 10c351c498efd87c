"""The published search: everyone's models, and the steps that free and prune paths."""
