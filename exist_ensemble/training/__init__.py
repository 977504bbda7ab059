"""Data and a recipe to a run: the plan, the pipeline, distillation and export."""
