"""Serializers for Azure's request bodies. Unknown keys and wrong types are refused, never defaulted."""

import math
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import UTC, timedelta
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import isodate
from rest_framework import serializers
from rest_framework.fields import empty
from rest_framework.serializers import ValidationError

from dashboard.actions.retired import advice_on, dropped_by
from dashboard.base.times import parse_duration
from dashboard.base.words import listed, span

Values = dict[str, Any]

MAX_ERRORS = 20
# Stands in a form for a secret that Azure does not give back.
WITHHELD = "(type it again)"
UNLIMITED = "P10675199DT2H48M5.4775807S"
_UNLIMITED_DAYS = 10_675_199
_UNITS = ("D(?:AYS?)?", "H(?:OURS?|RS?)?", "M(?:IN(?:UTE)?S?)?", "S(?:EC(?:OND)?S?)?")
_TYPED_DURATION = re.compile("".join(rf"(?:(\d+(?:\.\d+)?) ?{unit} ?)?" for unit in _UNITS))


class Parameters(serializers.Serializer[Any]):
    """A strict serializer. Keys match without case, as they do for `az batch`, and a null is a key left out.

    `validate_<field>` methods are not called: use `rules` or `validate`.
    """

    # If given, these fields are required and no others.
    needs: tuple[str, ...] | None = None
    # Checks across fields. Each raises ValidationError.
    rules: tuple[Callable[[Values], None], ...] = ()
    # For a clone: what validates the copy. The parameters say how that differs, and a null that it goes without.
    copy_serializer: "type[Parameters] | None" = None

    @classmethod
    def parse(cls, data: Any, **context: Any) -> Values:
        """Return the validated values, or raise ValidationError."""
        serializer = cls(data=data, context=context)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name, field in fields.items():
            field.required = field.required if self.needs is None else name in self.needs
        return fields

    @cached_property
    def names(self) -> dict[str, str]:
        """The fields' names, by their lower case."""
        return {name.lower(): name for name in map(str, self.fields)}

    @cached_property
    def _never_absent(self) -> list[tuple[str, Any]]:
        return [(name, field) for name, field in self.fields.items() if field.required or field.default is not empty]

    def to_internal_value(self, data: Any) -> Values:
        if not isinstance(data, Mapping):
            raise ValidationError({"non_field_errors": ["Give a JSON object, in braces."]})
        values: Values = {}
        errors: Values = {}
        for key, given in data.items():
            name = self.names.get(key.lower(), key[:100])
            try:
                if name in values:
                    raise ValidationError("It is given twice.")
                if given is None and self.copy_serializer and name in self.fields and not self.fields[name].required:
                    values[name] = None
                elif self._is_given(name, given):
                    values[name] = self.fields[name].run_validation(given)
            except ValidationError as error:
                errors[name] = error.detail
                if len(errors) == MAX_ERRORS:
                    raise ValidationError(errors) from None
        for name, field in self._never_absent:
            if name not in values and field.required:
                errors.setdefault(name, ["This is required."])
            elif name not in values:
                values[name] = field.get_default()
        if errors:
            raise ValidationError(errors)
        return values

    def validate(self, values: Values) -> Values:
        for rule in self.rules:
            rule({name: value for name, value in values.items() if value is not None})
        return values

    def no_longer_takes(self, name: str) -> str | None:
        """Return what to do instead, if the account's API version has dropped this field."""
        return dropped_by(self.context.get("api_version", ""), type(self).__name__, name)

    def _is_given(self, name: str, given: Any) -> bool:
        if name not in self.fields:
            advice = advice_on(type(self).__name__, name)
            if advice and given is None:
                return False
            raise ValidationError(advice or self._about_unknown(name))
        if instead := self.no_longer_takes(name):
            if given:
                version = self.context["api_version"]
                raise ValidationError(f"This account's API version, {version}, no longer takes it. {instead}")
            return False
        return given is not None

    def _about_unknown(self, key: str) -> str:
        if near := get_close_matches(key, list(self.fields), 1):
            return f"There is no such field. Did you mean {near[0]}?"
        return f"There is no such field. The fields here are: {listed(list(self.fields)) or 'none'}."


def make_serializer(name: str, needs: str = "", /, *rules: Callable[[Values], None], **fields: Any) -> type[Parameters]:
    """Build a serializer class. `needs` names its required fields, with spaces between. A field may be a class."""
    own = {key: _own_field(field) for key, field in fields.items()}
    return type(name, (Parameters,), {"needs": tuple(needs.split()), "rules": rules, **own})


def _own_field(field: Any) -> Any:
    # One field object may stand under several names, and each needs its own.
    return field() if isinstance(field, type) else deepcopy(field)


class Text(serializers.CharField):
    """Text that is kept as typed: spaces count in a password or a command."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if data == WITHHELD:
            raise ValidationError("Azure does not give this secret back, and Batchdeck does not keep it. Type it in.")
        return super().to_internal_value(data)


class Id(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text := super().to_internal_value(data)):
            raise ValidationError("An id has 1 to 64 letters, digits, hyphens and underscores.")
        return text


class Segment(Text):
    """Text that becomes one part of the request's path."""

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        if not text.strip("./\\ ") or ".." in re.split(r"[/\\]", text):
            raise ValidationError("Give a name, with no .. in it.")
        return text


class Option(serializers.ChoiceField):
    """One of Azure's enum values, in any case."""

    def to_internal_value(self, data: Any) -> Any:
        for choice in self.choices:
            if isinstance(data, str) and choice.lower() == data.lower():
                return choice
        raise ValidationError(f"Choose {listed(list(self.choices), 'or')}.")


def one_of(choices: str) -> Option:
    return Option(choices.split())


class Count(serializers.IntegerField):
    default_error_messages = {
        "invalid": "Give a whole number.",
        "min_value": "Give {min_value} or more.",
        "max_value": "Give {max_value} or less.",
    }

    def __init__(self, *, min_value: int = 0, max_value: int = 2**31 - 1, **options: Any) -> None:
        super().__init__(min_value=min_value, max_value=max_value, **options)


class Flag(serializers.BooleanField):
    default_error_messages = {"invalid": "Give true or false."}


class Duration(serializers.CharField):
    """A duration as Azure (PT15M), people (1 h 30 min), Python (0:15:00) or .NET (7.00:00:00) write it."""

    def __init__(self, *, shortest: timedelta = timedelta(), longest: timedelta | None = None, **options: Any) -> None:
        super().__init__(max_length=40, **options)
        self.shortest, self.longest = shortest, longest

    @staticmethod
    def in_iso(text: str) -> str:
        """Rewrite a duration in one of the other forms. Anything else is only put in capitals."""
        text = text.upper()
        if typed := _TYPED_DURATION.fullmatch(text):
            days, *parts = (
                f"{number}{unit}" if number else "" for number, unit in zip(typed.groups(), "DHMS", strict=True)
            )
            return f"P{days}T{''.join(parts)}".removesuffix("T") if any(typed.groups()) else text
        if clock := re.fullmatch(r"(?:(\d+)(?: DAYS?, |\.))?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)", text):
            return "P{}DT{}H{}M{}S".format(*clock.groups("0"))
        return text

    def to_internal_value(self, data: Any) -> str:
        length = parse_duration(self.in_iso(super().to_internal_value(data)), max_days=math.inf)
        if length is None or length < timedelta():
            raise ValidationError("Give a duration such as 15 min, 2 h or 7 d, or as Azure writes it: PT15M.")
        if length < self.shortest:
            raise ValidationError(f"Azure needs at least {span(self.shortest)}.")
        if self.longest and length > self.longest:
            raise ValidationError(f"Azure allows at most {span(self.longest)}.")
        # Python rounds Azure's "unlimited" up, to more than Azure takes.
        return UNLIMITED if length.days >= _UNLIMITED_DAYS else str(isodate.duration_isoformat(length))


class Length(Duration):
    """A duration of Batchdeck's own, which is read as a timedelta."""

    def run_validation(self, data: Any = None) -> timedelta | None:
        return parse_duration(super().run_validation(data), max_days=math.inf)


class Time(serializers.DateTimeField):
    default_error_messages = {"invalid": "Give a time such as 2030-01-31T18:00Z."}

    def to_internal_value(self, value: Any) -> Any:
        try:
            return super().to_internal_value(value).astimezone(UTC).isoformat().replace("+00:00", "Z")
        except OverflowError:
            self.fail("invalid")


class Many(serializers.ListField):
    default_error_messages = {"not_a_list": "Give a JSON list, in square brackets.", "empty": "Give at least one."}

    def __init__(self, child: Any, **options: Any) -> None:
        super().__init__(child=_own_field(child), **options)

    def run_child_validation(self, data: Any) -> list[Any]:
        if self.max_length and len(data) > self.max_length:
            raise ValidationError(f"Give at most {self.max_length:,}. This has {len(data):,}.")
        values = []
        errors: dict[Any, Any] = {}
        for position, item in enumerate(data):
            try:
                values.append(self.validated(item))
            except ValidationError as error:
                errors[position] = error.detail
                if len(errors) == MAX_ERRORS:
                    break
        if errors:
            raise ValidationError(errors)
        return values

    def validated(self, item: Any) -> Any:
        return self.child.run_validation(item)


RUNNING_TASKS = Option(
    [
        ("requeue", "Stop them and queue them again"),
        ("taskcompletion", "Let them finish first"),
        ("terminate", "Stop them for good"),
    ],
    label="Running tasks",
    initial="requeue",
)


def fate_of_tasks(option: str | None) -> str:
    """Return the words that complete "N running tasks will ..."."""
    fates = {
        "taskcompletion": "be left to finish first",
        "wait": "be left to finish",
        "terminate": "be stopped, and will not run again",
    }
    return fates.get(option or "", "be stopped and queued again")


def flatten_errors(errors: Any, path: str = "") -> list[tuple[str, str]]:
    """List a serializer's errors, each with its path in the body."""
    if isinstance(errors, Mapping):
        return [found for key, inner in errors.items() for found in flatten_errors(inner, join_path(path, key))]
    if isinstance(errors, list):
        return [found for inner in errors for found in flatten_errors(inner, path)]
    return [(path, str(errors))]


def error_messages(errors: Any) -> list[str]:
    return [f"{path}: {message}" if path else message for path, message in flatten_errors(errors)]


def join_path(path: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{path}[{key}]"
    return path if key == "non_field_errors" else f"{path}.{key}".removeprefix(".")
