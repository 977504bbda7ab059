"""Training and prediction beside competent scripts, as whole processes."""
