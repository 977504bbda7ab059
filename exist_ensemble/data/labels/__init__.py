"""Gold labels: from cells, from annotators' answers, and from a sheet that a person typed."""
