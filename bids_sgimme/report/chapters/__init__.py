"""What the pages say of each analysis and signal, from the derivatives."""
