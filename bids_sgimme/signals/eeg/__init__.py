"""EEG band power: read a recording, clean it, and measure it in windows."""
