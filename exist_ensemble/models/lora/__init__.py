"""Low-rank adapters on a backbone that stays frozen, and outside the run."""
