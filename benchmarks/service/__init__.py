"""The speed and endurance of the HTTP service."""
