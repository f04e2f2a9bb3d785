"""What the rest of a history says about each of its cells: the ground of filling and of finding anomalies."""
