"""`prior`: a small network that was pretrained on simulated worlds."""
