"""The parts of the network ODE."""
