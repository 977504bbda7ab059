"""How honest and how narrow the intervals are, and what corrections gain."""
