"""Neural parts and the training loop. Arrays only: no names, dates or units."""
