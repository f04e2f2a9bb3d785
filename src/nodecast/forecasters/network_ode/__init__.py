"""`network-ode`: one hidden network and its dynamics, learnt from many runs or from one long series."""
