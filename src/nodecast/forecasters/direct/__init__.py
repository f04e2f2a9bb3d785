"""`direct`: from a window to the whole future in one step."""
