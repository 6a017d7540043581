"""Ranks of tensors and matrices, and the uniqueness of CP models."""
