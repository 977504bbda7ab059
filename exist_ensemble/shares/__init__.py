"""From a file of answers to samples for a person to label, and to shares with intervals."""
