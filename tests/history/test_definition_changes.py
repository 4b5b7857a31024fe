"""A pool's timeline says what changed in its definition, and whether Batchdeck changed it."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.actions import execute
from dashboard.actions.models import Operation
from dashboard.audit.trail import record
from dashboard.base.crypto import decrypt, encrypt
from dashboard.history.retention import expire
from dashboard.mirror import redact
from dashboard.mirror.models import Event, Pool, PoolChange, PoolWrite
from dashboard.mirror.sync import listings

POOL = "/accounts/prod/pools/p1/"
TARGET, FORMULA = "targetDedicatedNodes", "autoScaleFormula"
HIDDEN = "(hidden)"


def pairs(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.fixture
def pool(azure, sync, clock):
    task = {"commandLine": "setup one", "environmentSettings": pairs(LICENCE="first-licence")}
    made = azure.add_pool("p1", dedicated=2, ago=600, startTask=task, metadata=pairs(owner="ann", stage="test"))
    sync()
    clock.shift(10)
    return made


@pytest.fixture
def ours(api_as, account, clock):
    """Has Batchdeck send a request, with no poll after it."""

    def send(path, body=None, method="post", role="admin"):
        answer = getattr(api_as(role), method)(f"/api/v1{POOL}{path}{'/' * bool(path)}", body)
        assert answer.status_code == 202, answer.text
        execute.run_next(account.pk)
        clock.shift(1)
        return Operation.objects.get(pk=answer.json()["id"])

    return send


@pytest.fixture
def changes(api_as, sync, clock):
    """Polls, and gives each change as its origin, who made it and its fields, oldest first."""

    def read(role="operator"):
        sync()
        clock.shift(1)
        events = api_as(role).get(f"/api/v1{POOL}timeline/").json()["events"]
        return [
            (
                change["origin"],
                *sorted(each["user"] for each in change["operations"]),
                {each["field"]: (each["old"], each["new"]) for each in change["changes"]},
            )
            for event in reversed(events)
            if (change := event["definition"])
        ]

    return read


def test_a_change_made_elsewhere_is_shown_field_by_field_as_far_as_the_role_allows(pool, outside, changes, pages_as):
    task = {"commandLine": "setup <b>two", "maxTaskRetryCount": 3, "environmentSettings": pairs(LICENCE="next-licence")}
    outside("PATCH", "/pools/p1", {"startTask": task, "metadata": pairs(owner="bob", cell="c7")})

    retries = {"startTask.maxTaskRetryCount": (0, 3)}
    assert changes() == [
        (
            "elsewhere",
            retries
            | {"metadata[cell]": (None, "c7"), "metadata[owner]": ("ann", "bob"), "metadata[stage]": ("test", None)}
            | {"startTask.commandLine": ("setup one", "setup <b>two")}
            | {"startTask.environmentSettings[LICENCE]": (HIDDEN, HIDDEN)},
        )
    ]
    closed = dict.fromkeys(("metadata", "startTask.commandLine", "startTask.environmentSettings"), (HIDDEN, HIDDEN))
    assert changes("viewer") == [("elsewhere", retries | closed)]
    operators, viewers = (pages_as(role).get(f"{POOL}timeline/").text for role in ("operator", "viewer"))
    assert "<del>setup one</del>" in operators
    assert "<ins>setup &lt;b&gt;two</ins>" in operators
    assert "Change made elsewhere: metadata and startTask." in viewers
    assert not [word for word in ("setup one", "LICENCE", ">bob<", "[owner]") if word in viewers]


def test_no_secret_is_stored_even_encrypted(pool, ours, outside, changes):
    files = [{"httpUrl": "https://s.blob.core.windows.net/c/f?sv=1&sig=signature-one", "filePath": "f"}]
    task = {"commandLine": "setup one", "environmentSettings": pairs(LICENCE="next-licence"), "resourceFiles": files}
    ours("", {"startTask": task}, "patch")
    stored = [decrypt(PoolWrite.objects.get().encrypted_request)]
    outside("PATCH", "/pools/p1", {"startTask": json.loads(json.dumps(task).replace("-one", "-two"))})

    [(*first, _), (second, fields)] = changes()

    assert (first, second, list(fields)) == (
        ["batchdeck", "admin"],
        "elsewhere",
        ["startTask.resourceFiles[f].httpUrl"],
    )
    stored += [(row.fields, decrypt(row.encrypted_fields)) for row in PoolChange.objects.all()]
    stored += Pool.objects.values_list("secret_digests")
    assert not [secret for secret in ("-licence", "signature-") if secret in str(stored)]
    assert PoolWrite.objects.get().encrypted_request == ""


def test_changes_from_both_sides_between_two_polls_each_go_to_their_maker(pool, ours, outside, changes, pages_as):
    outside("PATCH", "/pools/p1", {"metadata": pairs(owner="bob", stage="test")})
    edit = ours("", {"metadata": pairs(owner="cy", stage="test"), "startTask": {"commandLine": "setup two"}}, "patch")
    outside("PATCH", "/pools/p1", {"metadata": pairs(owner="ann", stage="test", cell="c7")})
    ours("resize", {TARGET: 4}, role="operator")

    assert changes() == [
        ("elsewhere", {"metadata[owner]": ("ann", "bob")}),
        (
            "batchdeck",
            "admin",
            {"metadata[owner]": ("bob", "cy"), "startTask.commandLine": ("setup one", "setup two")}
            | {"startTask.environmentSettings[LICENCE]": (HIDDEN, None)},
        ),
        ("elsewhere", {"metadata[cell]": (None, "c7"), "metadata[owner]": ("cy", "ann")}),
        ("batchdeck", "operator", {TARGET: (2, 4)}),
    ]
    link = f'<a href="{edit.get_absolute_url()}">Change made through Batchdeck by admin (Edit pool): metadata and'
    assert link in pages_as("viewer").get(f"{POOL}timeline/").text


def test_a_resize_that_is_undone_and_then_repeated_from_outside_is_ours_only_once(pool, ours, outside, changes, clock):
    ours("resize", {TARGET: 1})
    clock.shift(100)
    outside("POST", "/pools/p1/resize", {TARGET: 2})
    changes()
    clock.shift(600)
    outside("POST", "/pools/p1/resize", {TARGET: 1})

    assert changes() == [
        ("batchdeck", "admin", {TARGET: (2, 1)}),
        ("elsewhere", {TARGET: (1, 2)}),
        ("elsewhere", {TARGET: (2, 1)}),
    ]


def test_a_request_that_is_sent_during_a_poll_waits_for_the_next(pool, ours, outside, changes, monkeypatch):
    outside("PATCH", "/pools/p1", {"metadata": pairs(owner="bob", stage="test")})
    save = listings.Store.save

    def late(store, items):
        if store.rows.model is Pool and not Operation.objects.exists():
            ours("resize", {TARGET: 4})
        return save(store, items)

    monkeypatch.setattr(listings.Store, "save", late)
    changes()

    assert changes() == [("elsewhere", {"metadata[owner]": ("ann", "bob")}), ("batchdeck", "admin", {TARGET: (2, 4)})]


@pytest.mark.parametrize("fault", ["error", "lose_request"])
def test_a_request_that_did_not_arrive_gets_no_credit(fault, pool, azure, ours, outside, changes, clock):
    getattr(azure.faults, fault)(**{"status": 400} if fault == "error" else {}, method="POST")
    ours("resize", {TARGET: 4})
    outside("PATCH", "/pools/p1", {"metadata": pairs(owner="bob", stage="test")})
    changes()
    if fault == "lose_request":
        clock.shift(180)
        changes()
    outside("POST", "/pools/p1/resize", {TARGET: 4})

    assert changes() == [("elsewhere", {"metadata[owner]": ("ann", "bob")}), ("elsewhere", {TARGET: (2, 4)})]


def test_after_a_lost_reply_it_is_not_known_until_the_operation_is_settled(pool, azure, ours, changes, carry_out):
    azure.faults.lose_reply(method="POST")
    ours("resize", {TARGET: 4})

    assert changes() == [("unknown", "admin", {TARGET: (2, 4)})]
    carry_out()
    assert changes() == [("batchdeck", "admin", {TARGET: (2, 4)})]


def test_progress_autoscale_and_order_are_no_changes(pool, azure, outside, changes, clock):
    outside("POST", "/pools/p1/enableautoscale", {FORMULA: "$TargetDedicatedNodes = $CurrentDedicatedNodes + 1;"})
    [(origin, fields)] = changes()
    assert (origin, fields["enableAutoScale"], TARGET in fields) == ("elsewhere", (False, True), False)

    clock.shift(2000)
    pool.fail_resize()
    pool.props["uptime"] = 7
    assert len(changes()) == 1
    clock.shift(1000)
    outside("PATCH", "/pools/p1", {"metadata": pairs(stage="test", owner="ann")})

    assert len(changes()) == 1
    assert Pool.objects.get().target_nodes > 4


def test_a_target_that_autoscale_may_have_set_is_not_put_on_anyone(pool, outside, changes, clock, api_as):
    outside("POST", "/pools/p1/enableautoscale", {FORMULA: "$TargetDedicatedNodes = $CurrentDedicatedNodes + 1;"})
    changes()
    clock.shift(1000)
    outside("POST", "/pools/p1/disableautoscale")

    assert [(origin, TARGET in fields) for origin, fields in changes()[1:]] == [("elsewhere", False), ("unknown", True)]
    assert "not known: autoscale may have set it" in api_as("viewer").get(f"/api/v1{POOL}timeline/").json()["summary"]


def test_every_request_of_a_long_operation_is_ours(pool, ours, changes, carry_out, clock):
    steps = (
        ("enableautoscale", {FORMULA: "$TargetDedicatedNodes = 2;"}),
        (f"nodes/{pool.nodes.all()[0].id}/replace", {}),
        ("hold", {TARGET: 3, "hours": 1}),
        ("updateproperties", {"metadata": pairs(owner="bob")}),
    )
    for path, body in steps:
        ours(path, body)
        assert carry_out(100).state == "succeeded"
        clock.shift(60)

    found = changes()
    assert [change for change in found if change[:2] != ("batchdeck", "admin")] == []
    assert [fields[TARGET] for *_, fields in found if TARGET in fields] == [(2, 1), (1, 2), (2, 3)]
    assert [fields["enableAutoScale"][1] for *_, fields in found if FORMULA in fields] == [True, False, True, False]
    assert found[-1][-1]["startTask.commandLine"] == ("setup one", None)


@pytest.mark.parametrize("stored_by", ["a release that hid more", "one that hid less", "one with no digests", "a key"])
def test_an_upgrade_or_a_new_key_is_no_change(stored_by, azure, sync, outside, changes, settings, clock):
    task = {"commandLine": "setup --password hunter2-x now", "environmentSettings": pairs(LICENCE="first-licence")}
    scaling = {"enableAutoScale": True, FORMULA: "$key = 2; $TargetDedicatedNodes = $key;"}
    azure.add_pool("p1", ago=60, startTask=task, autoScaleEvaluationInterval="PT1H", **scaling)
    with pytest.MonkeyPatch.context() as earlier:
        if stored_by == "a release that hid more":
            earlier.setattr(redact, "is_secret", lambda name: name in ("taskSchedulingPolicy", "nodeAgentSKUId"))
            earlier.setattr(redact, "scrub_formula", lambda text: text.replace("2", "[redacted]"))
        elif stored_by == "one that hid less":
            earlier.setattr(redact, "clean_text", lambda text, scrubber=None: text)
            earlier.setattr(redact, "_SECRET_VALUES", ())
        sync()
    if stored_by == "one with no digests":
        Pool.objects.update(secret_digests=None)
    elif stored_by == "a key":
        settings.SECRET_KEY_FALLBACKS, settings.SECRET_KEY = [settings.SECRET_KEY], "another-key-" * 5
    clock.shift(10)
    outside("PATCH", "/pools/p1", {"metadata": pairs(owner="bob")})

    assert changes() == [("elsewhere", {"metadata[owner]": (None, "bob")})]
    assert not Event.objects.filter(change="formula")


@pytest.mark.parametrize("lost_by", ["restore", "upgrade"])
def test_where_our_requests_went_unrecorded_it_is_not_known(lost_by, pool, ours, outside, changes):
    ours("resize", {TARGET: 4})
    PoolWrite.objects.all().delete()
    if lost_by == "restore":
        record("test", "system.restore", "Restored.")
    else:
        Pool.objects.update(secret_digests=None)
    changes(), changes()
    outside("PATCH", "/pools/p1", {"metadata": pairs(owner="bob", stage="test")})

    assert [origin for origin, _ in changes()] == ["unknown", "elsewhere"]


def test_unknown_fields_pass_through_and_huge_ones_are_cut(pool, changes, api_as):
    pool.props |= {"novel": {"level": 1, "note": "x" * 9000 + "old", "rules": [{"port": 1}, {"port": 2}]}}
    pool.touch()
    changes()
    pool.props |= {"novel": {"level": 2, "note": "x" * 9000 + "new", "rules": [{"port": 2}, {"port": 1}]}}
    pool.props |= {"wide": {f"{number:03}{'k' * 500}": number for number in range(200)}}
    pool.touch()

    [(_, first), (_, second)] = changes()

    assert first["novel.note"] == (None, "x" * 1000 + "…")
    assert first["novel.rules"] == (None, [{"port": 1}, {"port": 2}])
    assert second["novel.note"] == (f"…{'x' * 80}old", f"…{'x' * 80}new")
    assert (second["novel.level"], "novel.rules" in second) == ((1, 2), False)
    assert (len(second), max(map(len, second))) == (50, 201)
    assert changes("viewer")[1][1]["novel.note"] == (HIDDEN, HIDDEN)
    assert api_as("viewer").get(f"/api/v1{POOL}timeline/").json()["events"][0]["definition"]["left_out"] == 152


def test_a_secret_that_was_stored_before_it_was_known_as_one_is_not_shown(pool, changes):
    fields = [["startTask.commandLine", "a", "setup --password hunter2-x"]]
    PoolChange.objects.create(pool=Pool.objects.get(), at=timezone.now(), fields=[], encrypted_fields=encrypt(fields))

    assert changes() == [("elsewhere", {"startTask.commandLine": ("a", "setup --password [redacted]")})]


def test_changes_cost_no_query_each_and_age_with_events(
    pool, account, ours, changes, pages_as, clock, settings, django_assert_max_num_queries
):
    def edit_and_look(owner, most):
        ours("", {"metadata": pairs(owner=owner)}, "patch")
        changes()
        with django_assert_max_num_queries(most) as queries:
            pages.get(f"{POOL}timeline/")
        return len(queries)

    pages = pages_as("viewer")
    edit_and_look("cy", edit_and_look("bob", 50))
    expire(account, list)
    assert (PoolChange.objects.count(), PoolWrite.objects.count()) == (2, 2)

    clock.shift(timedelta(days=settings.KEEP_EVENTS_DAYS + 1))
    expire(account, list)
    assert (PoolChange.objects.count(), PoolWrite.objects.count()) == (0, 0)
