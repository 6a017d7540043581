"""The checkpoint file, which docs/hpc.md describes."""
