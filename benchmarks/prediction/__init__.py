"""How fast prediction is, and how its memory grows."""
