"""PyTorch modules and .pt2 files. `convert.py` is the file to read first."""
