"""What follows from knowing how nodes act on each other: links and interventions."""
