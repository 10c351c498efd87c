"""Plain tables as input: time series, indicators and visits."""
