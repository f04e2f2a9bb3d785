"""Errors, and the held-out data on which they are taken."""
