"""Tensors and models in files."""
