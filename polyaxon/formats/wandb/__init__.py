"""The sweep files of Weights & Biases."""
