"""Searches failures by text, across jobs and accounts."""
