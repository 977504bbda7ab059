"""`python -m exist_ensemble`, the form that `accelerate launch -m` needs."""

from exist_ensemble.cli import main

main()
