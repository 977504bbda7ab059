"""`predict --engine ray`: what it costs, and what it survives."""
