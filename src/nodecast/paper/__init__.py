"""The experiments of the TAGODE paper, declared as data over the public API."""
