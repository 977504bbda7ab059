"""Abburi et al.'s multi-label model: its encoder, auxiliary tasks and losses."""

TOPICS_FILE = "topics.json"
