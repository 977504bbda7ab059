"""Builds the ready model. `make ready` runs it, and docs/ready-model.md describes it."""
