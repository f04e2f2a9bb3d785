"""Noisy networked worlds, seen as real data is seen. The pretrained model learns from nothing else."""
