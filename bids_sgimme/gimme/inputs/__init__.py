"""From people's series and the settings to the model's columns and their moments."""
