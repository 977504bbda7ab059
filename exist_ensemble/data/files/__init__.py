"""Files in any format, and rows in memory, as tables of posts."""
