"""Abburi et al.'s multi-label model: its encoder, auxiliary tasks and losses."""
