"""`ask`: put each post to a language model, and write a table that a recipe can read."""
