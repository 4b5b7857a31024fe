"""Tells which VM sizes share a family's quota, from their names where nobody has said."""

import re

# Series, cores (less those of a constrained size), features, and then any accelerator, version or "promo".
_SIZE = re.compile(r"(standard_|basic_)?([a-z]+)(\d+)(?:-\d+)?([a-z]*)((?:_[a-z0-9]+)*)")
# By a series' first letter, the features whose sizes are in one family with those that lack them.
_SAME_FAMILY = {"a": "m", "b": "lmt", "h": "mr", "m": "lmt", "n": "mr"}


def family_key(name: str) -> str:
    """Reduce the spellings of a family's name to one: `standardDSv3Family` and `DSv3` are both `dsv3`."""
    return re.sub(r"[^a-z0-9]", "", name.lower()).removeprefix("standard").removesuffix("family")


def series_of(size: str) -> str:
    """Return what the sizes of one family have in common: `Standard_D2s_v3` and `D16s_v3` are both `dsv3`."""
    found = _SIZE.fullmatch(size.strip().lower())
    if found is None:
        return family_key(size)
    tier, series, _, features, rest = found.groups()
    features = "".join(letter for letter in features if letter not in _SAME_FAMILY.get(series[0], ""))
    return family_key(f"{'basic' * (tier == 'basic_')}{series}{features}{rest}")
