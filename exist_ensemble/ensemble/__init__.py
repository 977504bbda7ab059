"""Many members: the run folder, its training, the vote and the cascade."""
