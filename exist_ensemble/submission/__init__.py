"""The files that the organisers of EXIST take."""
