"""From a Panel to a Model, and from a Model to a Forecast."""
