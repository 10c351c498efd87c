"""The default search: pooled evidence, on the band that the series fill."""
