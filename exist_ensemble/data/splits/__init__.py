"""The rows of a training, and which of them are held out."""
