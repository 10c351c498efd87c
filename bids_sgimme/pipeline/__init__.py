"""What runs when, and how its results are published. No science lives here."""
