"""Work that fits many models: backtests, and the runner that spreads fits over machines."""
