"""Trees of dataclasses and arrays in files."""
