"""The run folder: its manifest, its members' files, its older formats and its model card."""
