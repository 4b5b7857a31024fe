"""Finds the cause of a failure in its output, and tells one cause from another."""
