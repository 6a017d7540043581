"""Choosing a rank, and judging whether a CP model can be trusted."""
