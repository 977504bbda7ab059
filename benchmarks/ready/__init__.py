"""The ready model against its targets."""
