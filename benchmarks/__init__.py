"""Measurements beside a plain script. Run each as `python -m benchmarks.NAME`."""
