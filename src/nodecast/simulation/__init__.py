"""Networks, dynamics on them, and the runs that they make."""
