"""From a file to posts: reading, normalisation, language routing and splits."""
