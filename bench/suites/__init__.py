"""The suites. Each yields its rows as it measures them, and its docstring is its entry in ``--help``."""
