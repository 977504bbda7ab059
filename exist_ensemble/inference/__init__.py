"""A run, and posts, to predictions. Nothing here imports training."""
