"""Benchmarks of polyad against its peers. Run ``python -m bench --help`` from the root of the repository."""
