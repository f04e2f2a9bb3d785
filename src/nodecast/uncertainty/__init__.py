"""Intervals, sample paths, and the values that they may take."""
