"""The comparison of networks by group, score or condition. Arrays in, tables out."""
