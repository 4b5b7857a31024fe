"""Keeps each job's counts of tasks true when its client deletes them."""
