"""Task events: removing the responses to them, and testing how they change connections."""
