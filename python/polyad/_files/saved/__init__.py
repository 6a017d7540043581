"""The .npz format of saved models and batches, which docs/saving.md describes."""
