"""The ready model's accuracy and speed."""
