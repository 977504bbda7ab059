"""The speed of the HTTP service."""
