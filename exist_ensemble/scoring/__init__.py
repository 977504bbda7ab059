"""Predictions against gold labels."""
