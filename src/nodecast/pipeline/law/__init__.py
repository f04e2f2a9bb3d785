"""A found law in the user's names, units and time: what is kept of it, how it reads, and what follows from it."""
