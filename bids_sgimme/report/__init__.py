"""Figures, methods text and the HTML report. The report reads only the derivatives."""
