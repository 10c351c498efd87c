"""Figures of networks and of the people who have them."""
