"""Accuracy against the number of members, for seeds of one backbone and for mixed backbones."""
