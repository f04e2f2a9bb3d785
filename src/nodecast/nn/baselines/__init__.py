"""The networks of the paper's baselines."""
