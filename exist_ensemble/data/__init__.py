"""From a file to posts. Files, labels, text and splits each have a folder."""
