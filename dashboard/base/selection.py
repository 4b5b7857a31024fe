"""Chooses jobs and pools by patterns of their ids and by their metadata."""

import re
from collections.abc import Callable, Sequence
from fnmatch import translate
from functools import lru_cache
from typing import Any, Protocol

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import F, Lookup, Q

from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.words import listed

MAX_PATTERNS, MAX_METADATA_LENGTH = 50, 200
_ID_PATTERN = re.compile(r"[\w:*-]{1,128}")


class Described(Protocol):
    """A pool or job. Their models are in a higher package."""

    key: Any
    encrypted_properties: Any


class Selection(models.Model):
    """Some jobs and pools. Any one match selects, case is ignored, and `*` stands for any text."""

    # Patterns, in lower case.
    jobs = models.JSONField(default=list)
    pools = models.JSONField(default=list)
    # By name, the pattern of its value.
    metadata = models.JSONField(default=dict)

    class Meta:
        abstract = True

    def clean(self) -> None:
        errors: dict[str, Any] = {}
        for field in ("jobs", "pools", "metadata"):
            try:
                given = getattr(self, field)
                setattr(self, field, _clean_metadata(given) if field == "metadata" else clean_patterns(field, given))
            except ValidationError as error:
                error.update_error_dict(errors)
        if errors:
            raise ValidationError(errors)

    @property
    def selects_nothing(self) -> bool:
        return not (self.jobs or self.pools or self.metadata)

    def coverage(self) -> Callable[[Any, Described | None], object]:
        """Build the test of whether a job is selected, or runs on a pool that is."""
        job_id, pool_id = _matcher(*self.jobs), _matcher(*self.pools)
        if not self.metadata:
            return lambda job, pool: job_id(job.key) or pool_id(job.pool_key)
        return lambda job, pool: (
            job_id(job.key)
            or pool_id(job.pool_key)
            or self.matches_metadata(job)
            or (pool and self.matches_metadata(pool))
        )

    def matches_metadata(self, row: Described) -> bool:
        return self.has_any(metadata_in(row.encrypted_properties))

    def has_any(self, metadata: Sequence[tuple[str, str]]) -> bool:
        return any(name in self.metadata and _matcher(self.metadata[name])(value) for name, value in metadata)

    def fit(self, field: str, key: str) -> int:
        """Say how closely its `jobs` or `pools` match an id: 0 for no match, and more for a longer pattern."""
        patterns = getattr(self, field)
        if not _matcher(*patterns)(key):
            return 0
        return max(2 * len(each.replace("*", "")) + 1 + ("*" not in each) for each in patterns if _matcher(each)(key))

    def covered_by_id(self) -> Q:
        """Select in SQL the jobs that it covers, apart from those that only metadata selects."""
        return any_matching(self.jobs) | any_matching(self.pools, "pool_key")

    def describe(self, *, operator: bool) -> str:
        """Word the selection. Metadata is for operators only."""
        metadata = [f"{name}={value}" for name, value in self.metadata.items()]
        parts = [*(f"jobs/{each}" for each in self.jobs), *(f"pools/{each}" for each in self.pools)]
        return listed(parts + (metadata if operator else ["some metadata"] * bool(metadata)))


def clean_patterns(field: str, patterns: Sequence[str]) -> list[str]:
    """Check the patterns for `jobs` or `pools`. Return each once, in lower case."""
    if len(patterns) > MAX_PATTERNS:
        raise ValidationError({field: f"Give at most {MAX_PATTERNS}."})
    for each in patterns:
        if not _ID_PATTERN.fullmatch(each):
            rule = "Ids have letters, digits, - and _, and * stands for any text."
            raise ValidationError({field: f"“{each[:80]}” is not a {field.removesuffix('s')}'s id. {rule}"})
    return list(dict.fromkeys(each.lower() for each in patterns))


def _clean_metadata(metadata: dict[str, str]) -> dict[str, str]:
    if len(metadata) > MAX_PATTERNS:
        raise ValidationError({"metadata": f"Give at most {MAX_PATTERNS}."})
    cleaned: dict[str, str] = {}
    for name, value in metadata.items():
        if not all(text.strip() and text.isprintable() and len(text) <= MAX_METADATA_LENGTH for text in (name, value)):
            rule = f"a name and a value, of up to {MAX_METADATA_LENGTH} characters each. * stands for any value."
            raise ValidationError({"metadata": f"“{name[:80]}” needs {rule}"})
        if name.strip().lower() in cleaned:
            raise ValidationError({"metadata": f"“{name[:80]}” is given twice."})
        cleaned[name.strip().lower()] = value.strip().lower()
    return cleaned


class _Like(Lookup):  # type: ignore[type-arg]
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, parameters = compiler.compile(self.lhs)
        return f"{column} LIKE %s ESCAPE '!'", (*parameters, self.rhs.replace("_", "!_").replace("*", "%"))


def any_matching(patterns: Sequence[str], column: str = "key") -> Q:
    """Select in SQL the rows whose id any of the patterns matches."""
    tests = (Q(_Like(F(column), each)) if "*" in each else Q(**{column: each}) for each in patterns)
    return Q(*tests, _connector=Q.OR) if patterns else Q(pk__in=())


@lru_cache(maxsize=4096)
def _matcher(*patterns: str) -> Callable[[str], object]:
    # Brackets make `[` and `?` stand for themselves.
    literal = (re.sub(r"[\[?]", r"[\g<0>]", pattern) for pattern in patterns)
    return re.compile("|".join(map(translate, literal)) or "(?!)").match


@lru_cache(maxsize=4096)
def metadata_in(encrypted_properties: str, within: str = "") -> list[tuple[str, str]]:
    """List the metadata of a description, or of one of its parts, in lower case."""
    try:
        described = decrypt(encrypted_properties) if encrypted_properties else {}
    except DecryptionError:
        return []
    items = (described.get(within) or {} if within else described).get("metadata")
    pairs = [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []
    return [(str(each.get("name")).lower(), str(each.get("value")).lower()) for each in pairs]
