"""Whose each pool's node time was. A pool's charges add up to its samples exactly. They hold time, never money."""
