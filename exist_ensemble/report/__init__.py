"""One page on what a run learned and where it fails."""
