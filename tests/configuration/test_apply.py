import tomllib
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard import simulator
from dashboard.access.groups import sync_group_grants
from dashboard.access.models import GroupRole, Role, Team, User
from dashboard.accounts import forms
from dashboard.accounts.models import Account
from dashboard.alerts.models import Channel, Window
from dashboard.audit.models import Entry
from dashboard.base.crypto import decrypt
from dashboard.history.models import Budget
from dashboard.mirror.models import Job, Poll, Pool
from dashboard.mirror.models.resources import SETTLED_COUNTS
from dashboard.mirror.sync.foreground import sync_account
from dashboard.quotas.limits import limits_of
from dashboard.status.models import StatusPage
from dashboard.teams.owners import update_owners
from dashboard.upkeep.periodic import PERIODIC_TASKS
from dashboard.upkeep.run import run_after_sync
from dashboard.upkeep.verdict import FOLLOW
from dashboard.workloads.models import Workload
from tests.configuration.conftest import HOOK, KEY_VARIABLE, URL_VARIABLE, empty_database
from tests.processes import batchdeck


def follow(account):
    assert sync_account(account, threads=1) + run_after_sync(account) == []


def trail():
    return list(Entry.objects.order_by("pk").values_list("event", flat=True))


def test_the_example_in_the_docs_sets_up_an_installation(apply, example, azure):
    assert apply(example).endswith("Added 8.\n")
    account, team, workload = Account.objects.get(), Team.objects.get(), Workload.objects.get()
    assert account.has_secret(azure.key)
    assert limits_of(account).of("dedicated")[0] == 400
    assert (team.pools, team.metadata) == (["render-*"], {"team": "render"})
    assert str(GroupRole.objects.get()).startswith("operator")
    assert (workload.limited_to, workload.finish_within, workload.time_zone) == (
        team,
        timedelta(hours=4),
        "Europe/Oslo",
    )
    assert decrypt(Channel.objects.get(teams=team, all_teams=False, least_severity="critical").encrypted_url) == HOOK
    assert Window.objects.get(team=team, everything=True).duration == timedelta(hours=2)
    assert Budget.objects.get(team=team).amount == 12000
    assert trail() == [
        *("account.added", "quotas.changed", "team.added", "group.added", "workload.added"),
        *("channel.added", "window.added", "budget.added", "configuration.applied"),
    ]
    assert set(Entry.objects.values_list("actor", flat=True)) == {"command line"}


def test_a_second_apply_changes_and_audits_nothing_and_calls_nobody(apply, example, state, monkeypatch):
    apply(example)
    before, revision = state(), Workload.objects.get().revision
    monkeypatch.setattr(forms, "connection_problem", lambda account: pytest.fail("Azure was called."))
    for options in ([], ["--prune"]):
        assert apply(example, *options) == "Nothing to change.\n"
    assert (state(), Workload.objects.get().revision) == (before, revision)


def test_export_apply_export_is_a_fixed_point_on_the_same_and_an_empty_database(
    apply, export, example, state, azure, api_as
):
    azure.add_schedule("hourly", pool=azure.add_pool("p1", 1).id)
    azure.add_schedule("Tuned", pool="p1")
    apply(example)
    follow(Account.objects.get())
    api, odd = api_as("admin"), {'sp ace "q"': "tromsø\\*", "a.b": "'''"}
    tuned = {"name": "Tuned", "account": "prod", "jobs": ["tuned:*"], "finish_within": "PT90.5S"}
    sizes = {"Standard_D2s_v3": {"cores": 2}}
    for answer in (
        api.post("/api/v1/settings/teams/", {"name": "Odd.One", "metadata": odd}),
        api.put("/api/v1/workloads/Tuned/", tuned | {"failures_allowed": 2.5, "announce": True}),
        api.put("/api/v1/accounts/prod/quotas/", {"spot": 0, "families": {"F v2": 8, "x": None}, "sizes": sizes}),
        api.patch("/api/v1/settings/accounts/prod/", {"read_only": True, "storage_accounts": ["logs"]}),
    ):
        assert answer.status_code < 300, answer.json()
    past = 'name = "Past"\naccount = "prod"\njobs = ["a"]\nstarts_at = 2020-06-01T10:00:00.5Z\nduration = "1 d"'
    assert "It is already over" in apply(f'[[windows]]\n{past}\ntime_zone = "Asia/Kolkata"')
    before = state()
    written = tomllib.loads(before[0])
    assert written["teams"][0] == {"name": "Odd.One", "metadata": odd}
    assert written["quotas"][0]["spot"] == 0
    assert [each["name"] for each in written["workloads"]] == ["frames", "Tuned"]
    assert azure.key not in before[0]
    assert HOOK not in before[0]

    assert apply(before[0], "--prune") == "Nothing to change.\n"
    assert state() == before

    empty_database()
    apply(before[0], "--prune")
    assert export() == before[0]
    follow(Account.objects.get())
    assert export() == before[0]
    assert sorted(Workload.objects.values_list("name", flat=True)) == ["Tuned", "frames", "hourly"]


def test_a_file_takes_over_the_workload_of_a_job_schedule_and_pruning_gives_it_back(apply, export, example, azure):
    azure.add_schedule("hourly", pool=azure.add_pool("p1", 1).id)
    apply(example)
    follow(Account.objects.get())
    made, plain = Workload.objects.get(name="hourly"), export()
    apply('[[workloads]]\nname = "tidy"\naccount = "prod"\njob_schedule = "Hourly"\nfinish_within = "5 min"')
    made.refresh_from_db()
    assert (made.name, made.finish_within) == ("tidy", timedelta(minutes=5))
    assert "Only its settings go." in apply(example, "--prune")
    made.refresh_from_db()
    assert (made.finish_within, export()) == (None, plain)


def test_a_channel_can_name_the_workload_of_a_job_schedule(apply, export, example, azure):
    azure.add_schedule("hourly", pool=azure.add_pool("p1", 1).id)
    apply(example)
    follow(Account.objects.get())
    routed = example.replace('teams = ["render"]', 'workloads = ["hourly"]')
    assert apply(routed, "--prune").endswith("Changed 1.\n")
    written = export()
    assert apply(routed, "--prune") == apply(written, "--prune") == "Nothing to change.\n"
    empty_database()
    apply(written)
    follow(Account.objects.get())
    assert export() == written
    assert Channel.objects.get().workloads.get() == Workload.objects.get(job_schedule="hourly")


def test_a_channel_that_has_lost_its_team_still_gets_nothing_when_it_is_applied_elsewhere(apply, export, example):
    apply(example)
    Channel.objects.get().teams.clear()
    written = export()
    empty_database()
    assert "It gets no alerts: it is for no team or workload." in apply(written)
    assert Channel.objects.get().is_orphaned
    assert export() == written


def test_a_channels_url_is_a_secret_like_a_key(apply, refused, example, monkeypatch):
    monkeypatch.delenv(URL_VARIABLE)
    assert f"url_env: The variable {URL_VARIABLE} is not set." in refused(example)[0]
    monkeypatch.setenv(URL_VARIABLE, HOOK.replace("https", "ftp"))
    [mistake] = refused(example)
    assert f"The variable {URL_VARIABLE} cannot be used. That is not a URL for" in mistake
    assert "s3cr3t" not in mistake + refused(example.replace(f'url_env = "{URL_VARIABLE}"', f'url = "{HOOK}"'))[0]

    monkeypatch.setenv(URL_VARIABLE, HOOK)
    assert "Links in its alerts lead to http://127.0.0.1:8000, unless" in apply(example)
    apply(example.replace('"critical"', '"warning"'))
    assert "new URL" not in Entry.objects.get(event="channel.changed").summary
    monkeypatch.delenv(URL_VARIABLE)
    apply(example)
    assert decrypt(Channel.objects.get(least_severity="critical").encrypted_url) == HOOK
    monkeypatch.setenv(URL_VARIABLE, f"{HOOK}-2")
    assert "    url: (hidden) -> (hidden)\n" in apply(example)
    assert decrypt(Channel.objects.get().encrypted_url) == f"{HOOK}-2"
    assert "s3cr3t" not in str(list(Entry.objects.values()))


def test_what_is_applied_takes_effect_on_what_is_already_mirrored(apply, example, account, azure):
    azure.add_job("frames-1", pool=azure.add_pool("render-gpu", 1).id)
    azure.add_tasks("frames-1", 2, seconds=3600)
    follow(account)
    apply(example.replace('url = "http', f'url = "{account.url}" # "http'))
    assert Pool.objects.get().team == Job.objects.get().team == Team.objects.get()
    follow(account)
    assert Workload.objects.get().runs.filter(steps__job=Job.objects.get()).exists()


def test_a_new_teams_workload_gets_its_past_runs_even_if_a_worker_is_quicker(
    apply, example, account, azure, monkeypatch
):
    azure.add_job("frames-1", pool=azure.add_pool("render-gpu", 1).id)
    azure.add_tasks("frames-1", 2, state="completed")
    follow(account)
    settled = {f"settled_{name}": F(name) for name in SETTLED_COUNTS}
    Poll.objects.exclude(job=None).update(due_at=None)
    Job.objects.update(state="completed", end_time=timezone.now(), settled_gone=False, **settled)
    # As if the command were stopped as soon as it had committed.
    monkeypatch.setattr("dashboard.configuration.kinds.teams.reassign_all", lambda: None)
    apply(example.replace('url = "http', f'url = "{account.url}" # "http'))
    PERIODIC_TASKS[FOLLOW].work(account)
    update_owners(account)
    PERIODIC_TASKS[FOLLOW].work(account)
    assert Workload.objects.get().runs.filter(steps__job=Job.objects.get()).exists()


def test_a_dry_run_shows_the_difference_and_changes_nothing(apply, example, state, azure):
    empty = state()
    said = apply(example, "--dry-run")
    assert "    secret = (hidden)\n" in said
    assert azure.key not in said
    assert HOOK not in said
    assert state() == empty

    apply(example)
    before = state()
    edited = (
        example.replace('"4 h"', '"5 h"').replace('"render-ops"', '"leads"').replace('time_zone = "Europe/Oslo"', "")
    )
    assert apply(edited, "--dry-run", "--prune").splitlines() == [
        "+ [[group_roles]] group leads, team render",
        '    role = "operator"',
        "~ [[workloads]] frames",
        '    time_zone: "Europe/Oslo" -> "UTC"',
        '    finish_within: "PT4H" -> "PT5H"',
        "- [[group_roles]] group render-ops, team render",
        "This would add 1, change 1 and delete 1. It was a dry run, so nothing has changed.",
    ]
    assert state() == before


def test_a_stored_secret_is_kept_without_its_variable_and_replaced_by_it(apply, refused, example, azure, monkeypatch):
    old = azure.key
    apply(example)
    monkeypatch.delenv(KEY_VARIABLE)
    said = apply(example.replace("secret_env", 'api_version = "2025-06-01"\nsecret_env'))
    assert f"stay as they are where no variable is set: {KEY_VARIABLE}." in said
    assert Account.objects.get(api_version="2025-06-01").has_secret(old)

    monkeypatch.setenv(KEY_VARIABLE, new := simulator.Account("other").key)
    assert refused(example)[0].startswith("deck.toml:1: [[accounts]] prod: Azure rejected the key")
    azure.key = new
    assert "    secret: (hidden) -> (hidden)\n" in apply(example)
    assert Account.objects.get().has_secret(new)


def test_a_stored_secret_never_goes_to_another_place(apply, refused, example, endpoint, monkeypatch):
    apply(example)
    monkeypatch.delenv(KEY_VARIABLE)
    with simulator.serve(simulator.Account("prod")) as other:
        assert "cannot move" in refused(example.replace(endpoint, other.url))[0]
    entra = 'auth = "service-principal"\ntenant_id = "t"\nclient_id = "c"\nsecret_env'
    assert "The stored secret is not used with another auth" in refused(example.replace("secret_env", entra))[0]


def test_nothing_is_deleted_without_prune(apply, example, export):
    apply(example)
    said = apply('[[teams]]\nname = "etl"\njobs = ["etl-*"]')
    assert "Left alone, though not in the file (--prune would delete these):\n    [[accounts]] prod\n" in said
    assert apply(example, "--prune").splitlines() == ["- [[teams]] etl", "Deleted 1."]
    assert trail()[-2:] == ["team.deleted", "configuration.applied"]


def test_prune_deletes_every_kind_and_says_what_goes_with_a_team(apply, export, example, person):
    apply(example)
    person("viewer", Team.objects.get())
    said = apply(example.split("[[quotas]]")[0] + "[end]", "--prune")
    assert "- [[teams]] render\n    With it go 1 role given to people and 0 tokens.\n" in said
    assert list(tomllib.loads(export())) == ["accounts", "end"]


def test_a_pruned_account_is_announced_with_all_that_it_takes(apply, refused, example, add_account, state):
    apply(example)
    azure = simulator.Account("test")
    azure.add_job("j1", pool=azure.add_pool("p1", 1).id)
    follow(old := add_account(azure))
    apply('[[teams]]\nname = "qa"\njobs = ["*"]\n[[workloads]]\nname = "all"\naccount = "test"\njobs = ["*"]')
    shown = {"workload": Workload.objects.get(name="all"), "team": Team.objects.get(name="qa")}
    StatusPage.objects.create(account=old, title="Tests", link_expires_at="2100-01-01T00:00Z", **shown)
    before = state()
    said = apply(example, "--prune", "--dry-run")
    assert "- [[accounts]] test\n    Batchdeck forgets its credentials, history, costs," in said
    assert "Status links that stop working: “Tests”." in said
    assert (state(), Job.objects.count(), StatusPage.objects.count()) == (before, 1, 1)

    refused(example.replace("12000", "0"), "--prune")
    assert apply(example, "--prune").endswith("Deleted 3.\n")
    assert (Account.objects.get().name, Job.objects.count()) == ("prod", 0)
    assert "“Tests”" in Entry.objects.get(event="account.removed").summary


def test_no_piece_of_a_file_can_prune(apply, refused, export, example):
    nothing = export()
    apply(example)
    whole = export()
    for end in (0, whole.index("[[teams]]"), whole.index("[end]"), len(whole.rstrip()) - 1):
        refused(whole[:end], "--prune")
    assert "needs [end] as the file's last line" in refused(example.split("[[budgets]]")[0], "--prune")[0]
    assert "This export has been cut short" in refused(whole.split('teams = ["render"]')[0])[0]
    assert refused(nothing, "--prune") == ["deck.toml: The file has no entries, so --prune would delete everything."]
    assert "none of the accounts here (prod)" in refused('[[teams]]\nname = "a"\njobs = ["a"]\n[end]', "--prune")[0]


def test_prune_refuses_to_delete_what_the_file_still_names(apply, refused, example):
    apply(example)
    said = refused(example.replace('name = "render"', 'name = "film"'), "--prune")
    assert len(said) == 5
    assert all("The team render is not in the file, so --prune would delete it." in each for each in said)


def test_what_cannot_be_deleted_stops_the_whole_file(apply, refused, example):
    apply(example + '[[teams]]\nname = "etl"\njobs = ["etl-*"]')
    StatusPage.objects.create(account=Account.objects.get(), title="ETL", team=Team.objects.get(name="etl"))
    [mistake] = refused(example.replace("12000", "5"), "--prune")
    assert mistake.startswith("deck.toml: [[teams]] etl: It is not in the file, but cannot be deleted.")
    assert "“ETL”" in mistake


def test_the_last_admin_can_change_groups_but_not_go(apply, refused):
    def roles(**groups):
        return "".join(f'[[group_roles]]\ngroup = "{name}"\nrole = "{role}"\n' for name, role in groups.items())

    apply(roles(old="admin"))
    sync_group_grants([ada := User.objects.create(username="ada", identity="issuer 1", groups=["old", "new"])])
    assert "no admin" in refused(roles(old="viewer"))[0]
    assert "no admin" in refused(roles(other="admin") + "[end]", "--prune")[0]
    apply(roles(old="viewer", new="admin"))
    assert ada.grants.get(role=Role.ADMIN).group == "new"


def test_a_change_made_while_the_connection_is_checked_is_not_overlooked(apply, example, add_team, monkeypatch):
    def meanwhile(account):
        if not Team.objects.exists():
            add_team("render")

    monkeypatch.setattr(forms, "connection_problem", meanwhile)
    assert "~ [[teams]] render" in apply(example)


def test_an_export_and_its_apply_cost_the_same_queries_for_any_number_of_entries(apply, export, example):
    def queries():
        with CaptureQueriesContext(connection) as made:
            apply(export(), "--prune")
        return len(made)

    apply(example)
    few = queries()
    rest = "[[teams]]" + example.split("[[teams]]")[1].removesuffix("[end]\n")
    for number in range(3):
        apply(rest.replace('"render', f'"r{number}').replace('"frames', f'"f{number}').replace("On-call", f"c{number}"))
    assert Workload.objects.count() == 4
    assert queries() == few


@pytest.mark.embedded_only
def test_the_real_commands_speak_utf_8_in_any_locale_and_read_standard_input(transactional_db, add_team):
    add_team("north", metadata={"city": "tromsø"})
    written = batchdeck("export", PYTHONIOENCODING="ascii")
    done = batchdeck("apply", "-", stdin=written.stdout.replace("ø", "ö"), PYTHONIOENCODING="ascii")
    assert done.returncode == 0, done.stderr
    assert Team.objects.get().metadata == {"city": "tromsö"}
