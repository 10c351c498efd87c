"""The methods text, from the settings that were used, and the works that it cites."""
