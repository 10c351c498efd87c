"""Tables in, BIDS queries, derivatives out."""
