"""Forecasters behind one interface, and what is common to all: choice, calibration, forecasts and the model file."""
