"""Functions that draw on matplotlib axes. ``bids_sgimme.plotting`` exports them."""
