"""Runs a parsed formula. Every sample of a metric has the metric's present value."""

import math
import operator
import random
import re
import statistics
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import isodate

from dashboard.formula.parse import FormulaError, Lexeme, Tree

_SAMPLE_PERIOD = timedelta(seconds=30)
_OPTIONS = ("requeue", "terminate", "taskcompletion", "retaineddata")
_DEDICATED, _SPOT, _OPTION = "$TargetDedicatedNodes", "$TargetLowPriorityNodes", "$NodeDeallocationOption"
_ALIASES = {"$TargetDedicated": _DEDICATED, "$TargetLowPriority": _SPOT, "$CurrentDedicated": "$CurrentDedicatedNodes"}
_INTERVALS = {
    "Zero": 0, "100ns": 1e-7, "Microsecond": 1e-6, "Millisecond": 1e-3, "Second": 1, "Minute": 60, "Hour": 3600,
    "Day": 86400, "Week": 604800, "Year": 31536000,
}  # fmt: skip
_CONSTANTS = {f"TimeInterval_{name}": timedelta(seconds=seconds) for name, seconds in _INTERVALS.items()} | {
    option: option for option in _OPTIONS
}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "&&": lambda left, right: bool(left and right), "||": lambda left, right: bool(left or right),
}  # fmt: skip
_OVER_ALL: dict[str, Callable[[list[float]], float]] = {
    "avg": statistics.fmean, "len": len, "max": max, "min": min, "sum": sum, "std": statistics.stdev,
    "norm": lambda values: math.hypot(*values), "range": lambda values: max(values) - min(values),
}  # fmt: skip
_OVER_EACH: dict[str, Callable[[float], float]] = {
    "ceil": math.ceil, "floor": math.floor, "round": lambda value: math.floor(value + 0.5), "lg": math.log2,
    "ln": math.log, "log": math.log10,
}  # fmt: skip


class _Stop(Exception):
    pass


def _parse_time(text: str) -> datetime:
    """Parse W3C-DTF, which may stop at the year or the month, or RFC 1123. Raises ValueError."""
    if partial := re.fullmatch(r"(\d{4})(?:-(\d\d))?", text):
        return datetime(int(partial[1]), int(partial[2] or 1), 1, tzinfo=UTC)
    parsed = datetime.fromisoformat(text) if text[:4].isdecimal() else parsedate_to_datetime(text)
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def _show(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_show, value))}]"
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}".rstrip("0").rstrip(".") + "Z"
    if isinstance(value, timedelta):
        seconds = round(value.total_seconds(), 3)
        return str(isodate.duration_isoformat(timedelta(seconds=seconds))) if seconds > 0 else "PT0S"
    return value if isinstance(value, str) else f"{value:g}"


class Interpreter:
    def __init__(
        self, metrics: dict[str, float], targets: tuple[int, int], now: float, age: float, sample_percent: float
    ) -> None:
        self._metrics = {f"${name}": float(value) for name, value in metrics.items()}
        self._variables: dict[str, Any] = {_DEDICATED: targets[0], _SPOT: targets[1], _OPTION: "requeue"}
        self._now = datetime.fromtimestamp(now, UTC)
        self._age = timedelta(seconds=max(age, 0))
        self._sample_percent = sample_percent

    def run(self, statements: tuple[Tree, ...]) -> tuple[int, int, str]:
        for statement in statements:
            try:
                self._value(statement)
            except _Stop:
                break
        return max(0, int(self._variables[_DEDICATED])), max(0, int(self._variables[_SPOT])), self._variables[_OPTION]

    def results(self) -> str:
        return ";".join(f"{name}={_show(value)}" for name, value in self._variables.items())

    def _value(self, tree: Tree) -> Any:
        try:
            return self._compute(tree)
        except ZeroDivisionError:
            raise FormulaError(tree.token, "Division by zero") from None
        except (TypeError, ValueError, IndexError, OverflowError, RecursionError):
            raise FormulaError(tree.token, f"Invalid operands for {tree.token.text}") from None

    def _compute(self, tree: Tree) -> Any:
        kind, token, parts = tree
        if kind == "number":
            return float(token.text)
        if kind == "string":
            return token.text[1:-1]
        if kind == "name":
            return self._read(token)
        if kind == "choice":
            return self._value(parts[1] if self._value(parts[0]) else parts[2])
        values = [self._value(part) for part in parts]
        if kind == "assign":
            return self._assign(token, values[0])
        if kind == "call":
            return self._call(token, values)
        if kind == "member":
            if parts[0].kind == "name" and self._name(parts[0].token) in self._metrics:
                return self._sample(token, parts[0].token, values[0], values[1:])
            return self._time_part(token, values[0])
        if kind == "unary":
            return -values[0] if token.text == "-" else float(not values[0])
        return self._apply(_OPERATORS[token.text], *values)

    def _apply(self, operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        if isinstance(left, list):
            rights = right if isinstance(right, list) else [right] * len(left)
            return [operation(one, other) for one, other in zip(left, rights, strict=True)]
        result = operation(left, right)
        return float(result) if isinstance(result, bool) else result

    @staticmethod
    def _name(token: Lexeme) -> str:
        name = f"${token.text.removeprefix('$')}"
        return _ALIASES.get(name, name)

    def _read(self, token: Lexeme) -> Any:
        for scope, name in ((_CONSTANTS, token.text), (self._variables | self._metrics, self._name(token))):
            if name in scope:
                return scope[name]
        raise FormulaError(token, f"Undefined variable {token.text}")

    def _assign(self, token: Lexeme, value: Any) -> None:
        name = self._name(token)
        if name in self._metrics:
            raise FormulaError(token, f"{name} is read-only")
        if name in (_DEDICATED, _SPOT) and not (isinstance(value, int | float) and math.isfinite(value)):
            raise FormulaError(token, f"{name} must be a number")
        if name == _OPTION and value not in _OPTIONS:
            raise FormulaError(token, f"{name} must be one of {', '.join(_OPTIONS)}")
        self._variables[name] = value

    def _call(self, token: Lexeme, values: list[Any]) -> Any:
        name = token.text
        flat = [number for value in values for number in (value if isinstance(value, list) else [value])]
        if name in _OVER_ALL:
            return float(_OVER_ALL[name](flat))
        if name in _OVER_EACH:
            each = [float(_OVER_EACH[name](number)) for number in flat]
            return each if len(values) > 1 or isinstance(values[0], list) else each[0]
        if name == "val":
            return values[0][int(values[1])]
        if name == "percentile":
            return sorted(values[0])[round(values[1] / 100 * (len(values[0]) - 1))]
        if name == "time":
            return self._time(token, *values)
        if name == "vec":
            return flat
        if name == "rand":
            return random.Random(self._now.timestamp()).random()
        if name == "stop":
            raise _Stop
        raise FormulaError(token, f"Undefined function {name}")

    def _time(self, token: Lexeme, text: str = "") -> datetime:
        try:
            return self._now if text == "" else _parse_time(text)
        except ValueError:
            raise FormulaError(token, "Expected a date in W3C-DTF or RFC 1123 format") from None

    @staticmethod
    def _time_part(token: Lexeme, value: Any) -> float:
        if isinstance(value, datetime):
            if token.text == "weekday":
                return float(value.isoweekday() % 7)
            if token.text in ("year", "month", "day", "hour", "minute", "second"):
                return float(getattr(value, token.text))
        raise FormulaError(token, f"Undefined member {token.text}")

    def _sample(self, method: Lexeme, metric: Lexeme, value: float, arguments: list[Any]) -> Any:
        if method.text == "GetSamplePeriod":
            return _SAMPLE_PERIOD
        if method.text == "HistoryBeginTime":
            return self._now - self._age
        if method.text == "Count":
            return float(self._age // _SAMPLE_PERIOD)
        if method.text not in ("GetSample", "GetSamplePercent"):
            raise FormulaError(method, f"Undefined method {method.text}")
        edges = [self._now - each if isinstance(each, datetime) else each for each in arguments]
        spans = sorted(edge for edge in edges if isinstance(edge, timedelta))
        if spans:
            near, far = spans if len(spans) == 2 else (timedelta(), spans[0])
            wanted, held = (far - near) / _SAMPLE_PERIOD, max(0, (min(far, self._age) - near) / _SAMPLE_PERIOD)
        else:
            wanted, held = arguments[0], min(arguments[0], self._age // _SAMPLE_PERIOD + 1)
        percent = self._sample_percent * held / wanted
        if method.text == "GetSamplePercent":
            return percent
        required = arguments[-1] if spans and len(arguments) > len(spans) else 0
        if percent < required or not percent:
            problem = f"Insufficient data from data set: {metric.text} wanted {required:g}%, received {percent:.0f}%"
            raise FormulaError(metric, problem, "InsufficientSampleData")
        return [value] * min(math.ceil(wanted * percent / 100), 2880)
