"""Many trainings or runs side by side: `cross-validate`, `tune` and `compare`."""
