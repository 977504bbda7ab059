"""One post's text: its language, its normal form, its sentences and its spans."""
