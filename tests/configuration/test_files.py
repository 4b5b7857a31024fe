"""Files with mistakes, and files as editors and shells save them."""

import re
import tomllib
import unicodedata
from pathlib import Path

import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.alerts.models import Channel
from dashboard.configuration.document import MAX_FILE_MB, toml_value
from dashboard.configuration.kinds import KINDS
from tests.configuration.conftest import KEY_VARIABLE

MISTAKEN = '''\
# A [bracket] in a comment, and in "text".
[[teams]]
name = "render"
pool = ["render-*"]
metadata = { note = """
[[teams]]""" }

[[team]]
name = "etl"

[[teams]]
name = "RENDER"
jobs = [
  "a",
]

[[teams]]
jobs = ["a"]

[[group_roles]]
group = "ops"
team = "rendr"
role = "boss"

[[workloads]]
name = "nightly"
account = "prod"
team = "render"
jobs = ["a b"]
schedule = "0 25 * * *"
finish_within = 90

[[quotas]]
account = "prod"
[quotas.sizes.big]
cores = 0

[[budgets]]
team = "render"
amount = 0
'''


def test_every_mistake_is_named_with_its_line_and_entry(refused, account):
    wanted = [
        "4: [[teams]] render: pool: There is no such key. Did you mean pools?",
        "5: [[teams]] render: metadata: “note” needs a name and a value",
        "8: team: There is no such section. Did you mean [[teams]]?",
        "12: [[teams]] RENDER: name: This team is given twice: it is also entry number 1.",
        "17: [[teams]] number 3: name: This is required.",
        "22: [[group_roles]] group ops, team rendr: team: There is no team named rendr, in the file or in Batchdeck.",
        "23: [[group_roles]] group ops, team rendr: role: Choose viewer, operator or admin.",
        "29: [[workloads]] nightly: jobs: “a b” is not a job's id.",
        "30: [[workloads]] nightly: schedule: “25” is not a valid hour.",
        "31: [[workloads]] nightly: finish_within: Give a duration such as 15 min",
        "36: [[quotas]] account prod: sizes.big.cores: Ensure this value is greater than or equal to 1.",
        "40: [[budgets]] team render: amount: Give an amount from 0.01",
    ]
    said = [line.removeprefix("deck.toml:") for line in refused(MISTAKEN.replace('"""\n[[', '"""a\n[['))]
    assert [line[: len(start)] for line, start in zip(said, wanted, strict=True)] == wanted


def test_a_role_on_a_team_that_is_not_there_never_becomes_a_role_on_everything(refused, account):
    for team in ("2027", "0", '""', "false", '["render"]'):
        mistake, *_ = refused(f'[[group_roles]]\ngroup = "ops"\nrole = "admin"\nteam = {team}')
        assert mistake.startswith("deck.toml:4: [[group_roles]] group ops")


def test_a_mistake_in_the_last_entry_undoes_all_before_it(refused, example):
    assert len(refused(example.replace("12000", "-1"))) == 1


def test_a_new_secret_needs_its_variable(refused, example, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    [mistake] = refused(example)
    assert mistake.startswith(f"deck.toml:4: [[accounts]] prod: secret_env: The variable {KEY_VARIABLE} is not set.")


def test_a_refused_account_does_not_spoil_the_check_of_the_next(refused, example):
    [mistake] = refused('[[accounts]]\nname = "first"\n' + example)
    assert mistake == "deck.toml:1: [[accounts]] first: url: This is required."


@pytest.mark.parametrize("line", ['secret = "KEY"', 'secret_env = "KEY"', "secret_env = KEY", 'key = "KEY"'])
def test_a_secret_typed_into_the_file_is_refused_and_not_repeated(refused, example, azure, line):
    [mistake] = refused(example.replace(f'secret_env = "{KEY_VARIABLE}"', line.replace("KEY", azure.key)))
    assert mistake.startswith("deck.toml:4: ")
    assert azure.key[:12] not in mistake


def test_a_file_means_the_same_however_it_was_saved_or_spelt(apply, example, export):
    example = example.replace('team = "render" }', 'city = "Tromsø" }')
    apply(example)
    for variant in (
        *(example.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        *(example.replace("\n", end) for end in ("\r\n", "\r", "  \n\n\t")),
        *(example.replace('"4 h"', duration) for duration in ('"PT4H"', '"240 min"', '"4:00:00"', "04:00:00")),
        example.replace("[[teams]]", "[[Teams]]").replace("name =", "Name =").replace("[end]", "[END] # Done."),
        example.replace('"render', '"Render').replace('"prod"', '"PROD"').replace('"Render-ops', '"render-ops'),
        example.replace('"operator"', '"Operator"').replace("Europe/Oslo", "europe/oslo"),
        example.replace("12000", '"12000.00"').replace("400", '"400"'),
    ):
        assert apply(variant, "--prune") == "Nothing to change.\n", variant


def test_a_name_with_its_accents_saved_apart_is_the_same_name(apply, example, export):
    apply(example.replace("On-call", "På vakt"))
    before = Channel.objects.values_list("pk", "encrypted_url").get()

    apply(unicodedata.normalize("NFD", export()), "--prune")

    assert Channel.objects.values_list("pk", "encrypted_url").get() == before


def test_a_time_is_toml_or_text_and_needs_its_offset(apply, refused, account):
    window = '[[windows]]\nname = "w"\naccount = "prod"\neverything = true\nduration = "1 h"\nstarts_at = '
    apply(window + "2020-01-31T18:00:00Z")
    for same in ("2020-01-31 19:00:00+01:00", '"2020-01-31T18:00Z"', '"2020-01-31 13:00-05:00"'):
        assert apply(window + same).endswith("Nothing to change.\n")
    for unclear in ("2020-01-31T18:00:00", "2020-01-31", "18:00:00", '"01/02/2020 18:00"', "1580493600"):
        [mistake] = refused(window + unclear)
        assert mistake.startswith("deck.toml:6: [[windows]] w, account prod: starts_at: Give ")


def test_the_docs_list_every_key():
    rows = (Path(__file__).parents[2] / "docs/configuration.md").read_text().splitlines()
    for kind in KINDS:
        [row] = [row for row in rows if row.startswith(f"| `{kind.section}` |")]
        keys = {
            kind.secret.key if kind.secret and name == kind.secret.field else name for name in kind.serializer().fields
        }
        assert set(re.findall(r"`(\w+)`", row)[1:]) == keys


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('[[teams]]\nname = "tromsø"'.encode("cp1252"), "deck.toml:2: This is not UTF-8 or UTF-16 text."),
        (
            "a =\xa01",
            "deck.toml:1: This is not valid TOML: Invalid value (at line 1, column 4). The character there is a no-",
        ),
        ('[[teams]]\njobs = ["a",', "deck.toml:2: This is not valid TOML"),
        ('[teams]\nname = "a"', "deck.toml:1: teams: Begin each entry with [[teams]], in double brackets."),
        ('[end]\nname = "a"', "deck.toml:1: end: Write it as [end], with no keys after it."),
        ("a = " + "[" * 5000, "deck.toml: A number is too long, or brackets are nested too deeply."),
        ("#" * (MAX_FILE_MB * 2**20 + 1), "deck.toml: The file is larger than the limit of 2 MB."),
        ('"\\u001b[2J" = 1', "deck.toml:1: \\x1b[2J: There is no such section."),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(refused, content, said):
    [mistake] = refused(content)
    assert mistake.startswith(said)


def test_a_missing_file_is_named(command):
    with pytest.raises(CommandError, match=r"absent\.toml cannot be read: No such file"):
        command("apply", "absent.toml")


def test_a_flood_of_mistakes_is_cut_short(refused):
    assert refused("[[teams]]\n" * 150)[100:] == ["And 50 more."]


@settings(max_examples=30)
@given(st.dictionaries(st.text(), st.text() | st.lists(st.text()) | st.floats(allow_nan=False) | st.booleans()))
def test_any_value_is_written_on_one_line_and_read_back(value):
    written = toml_value(value)
    assert "\n" not in written
    assert tomllib.loads(f"a = {written}") == {"a": value}
