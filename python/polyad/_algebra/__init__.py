"""Unfoldings and products of tensors, matrices and vectors."""
