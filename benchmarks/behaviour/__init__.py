"""How a run treats kinds of post that a test set hides among the rest."""
