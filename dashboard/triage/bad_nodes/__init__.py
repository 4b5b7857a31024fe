"""Tells a node that fails its tasks from work that would fail anywhere."""
