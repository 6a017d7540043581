"""Drivers for peers that take more than a call. Those run in a worker import without polyad or another peer."""
