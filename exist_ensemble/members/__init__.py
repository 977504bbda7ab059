"""One model: train it, save it, load it, and get its probabilities."""
