"""The paper's models and its baselines."""
