"""Prediction on many machines, through Ray Data."""
