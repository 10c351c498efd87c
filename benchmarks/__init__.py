"""Speed and accuracy beside peers and papers. Run each as ``python -m benchmarks.NAME``."""
