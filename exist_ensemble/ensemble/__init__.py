"""Probabilities to answers, in numpy alone: the vote, the cascade and their calibration."""
