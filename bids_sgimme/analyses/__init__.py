"""What is asked of the data: one folder for each analysis."""
