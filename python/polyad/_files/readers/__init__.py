"""A reader for each format. `formats` picks one, and each gives the `contents` of its file."""
