"""Writes the stored configuration as a file."""

from dashboard.configuration.document import END, TITLE, toml_value
from dashboard.configuration.kind import Kind
from dashboard.configuration.stored import Stored, read_stored

_HEAD = f"""\
{TITLE}
# Secrets are not in it: each key that ends in _env names the environment variable that holds one."""
_FOOT = f"""\
# Keep this last. It shows that the file has not been cut short.
[{END}]"""


def export() -> str:
    tables = [_table(kind, stored) for kind, rows in read_stored().items() for stored in rows.values()]
    return "\n\n".join([_HEAD, *tables, _FOOT]) + "\n"


def _table(kind: Kind, stored: Stored) -> str:
    values = kind.without_defaults(stored.values)
    if kind.secret and kind.secret.is_held_by(stored.row):
        values[kind.secret.key] = kind.secret.variable_for(values["name"])
    return "\n".join([f"[[{kind.section}]]", *(f"{name} = {toml_value(value)}" for name, value in values.items())])
