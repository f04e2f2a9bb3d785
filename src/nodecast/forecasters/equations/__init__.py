"""The model `equations`: each node's own terms, and one law of interaction on a sparse network."""
