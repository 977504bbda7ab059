"""Predictions to files, one module a format."""
