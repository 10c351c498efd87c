"""Which scans to keep, and whether the answer survives other denoising."""
