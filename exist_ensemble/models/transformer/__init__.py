"""A fine-tuned encoder: its backbone, its `Trainer`, its saved folder and its runtime."""
