"""The multi-label task on GoEmotions and on EXIST 2024's task 3."""
