"""From a user's file to the arrays that models read."""
