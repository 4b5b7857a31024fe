import pytest
from django.test import Client

from dashboard import simulator
from dashboard.audit.models import Entry
from dashboard.mirror.models import ResourceQuerySet
from dashboard.status.models import StatusPage

API = "/api/v1/status-pages/"
CHOICES = {"account": "prod", "title": "Our run", "jobs": ["j*"]}


def test_an_operator_chooses_and_only_an_admin_decides_what_strangers_see(account, api_as, pages_as):
    viewer, operator, admin = map(api_as, ("viewer", "operator", "admin"))
    assert viewer.post(API, CHOICES).status_code == 403
    url = operator.post(API, CHOICES)["Location"]
    assert operator.put(url, CHOICES | {"title": "Renamed"}).json()["title"] == "Renamed"
    assert operator.post(f"{url}publish/").status_code == 403

    link = admin.post(f"{url}publish/").json()["link"]
    assert Client().get(link).status_code == 200
    refused = [operator.put(url, CHOICES | {"jobs": ["*"]}), operator.delete(url), operator.post(f"{url}revoke/")]
    page = url.removeprefix("/api/v1")
    refused += [
        pages_as("operator").post(f"{page}{tail}/", {"days": 1}) for tail in ("edit", "delete", "publish", "revoke")
    ]
    assert {reply.status_code for reply in refused} == {403}
    assert operator.get(url).json()["link"] is None
    assert [link in pages_as(role).get(page).text for role in ("viewer", "operator", "admin")] == [False, False, True]

    assert admin.delete(url).status_code == 204
    assert Client().get(link).status_code == 404
    events = Entry.objects.filter(event__startswith="status_page").order_by("pk").values_list("event", flat=True)
    assert [event.partition(".")[2] for event in events] == ["added", "changed", "published", "deleted"]


def test_a_page_does_not_exist_for_people_of_another_account(add_account, share, api_as, pages_as):
    page, other = share(jobs=["j1"]), add_account(simulator.Account("other"))
    api, pages = api_as("admin", other), pages_as("admin", other)
    assert api.get(API).json()["results"] == []
    assert "Our run" not in pages.get("/status-pages/").text
    replies = [api.get(f"{API}{page['id']}/{tail}") for tail in ("", "board/")]
    replies += [api.post(API, CHOICES), api.post(f"{API}{page['id']}/revoke/")]
    replies += [pages.get(f"/status-pages/{page['id']}/"), pages.get("/status-pages/matches/?account=prod&jobs=*")]
    assert {reply.status_code for reply in replies} == {404}


def test_a_revoked_or_expired_link_never_works_again(clock, share, api_as):
    page, admin, stranger = share(jobs=["j1"]), api_as("admin"), Client()
    url, unknown = f"{API}{page['id']}/", stranger.get("/status/never-was/")
    assert admin.post(f"{url}publish/", {"days": 2}).json()["link"] == page["link"]
    clock.shift(2 * 86400 - 1)
    assert stranger.get(page["link"]).status_code == 200
    clock.shift(2)
    assert admin.get(url).json()["state"] == "expired"

    second = admin.post(f"{url}publish/").json()["link"]
    assert stranger.get(second).status_code == 200
    admin.post(f"{url}revoke/")
    admin.post(f"{url}publish/")
    for link in (page["link"], second):
        reply = stranger.get(link)
        assert (reply.status_code, reply.text) == (404, unknown.text)


def test_the_link_is_kept_from_the_database_search_engines_and_caches(share):
    link = share(jobs=["j1"], title="<script>alert(1)</script>")["link"]
    secret, reply = link.split("/")[-2], Client().get(link)
    assert len(secret) >= 32
    assert secret not in str([*StatusPage.objects.values(), *Entry.objects.values()])
    assert (reply["Referrer-Policy"], reply["X-Robots-Tag"]) == ("no-referrer", "noindex, nofollow")
    assert "no-store" in reply["Cache-Control"]
    assert "<script>alert" not in reply.text


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"jobs": []}, "at least one job or pool"),
        ({"jobs": ["100%"]}, "is not a job's id"),
        ({"jobs": ["j"] * 51}, "at most 50"),
        ({"pools": ["typo"]}, "prod has no pool named typo"),
        ({"pools": ["p 1"]}, "is not a pool's id"),
        ({"needed_by": "9999-12-31T23:00Z"}, "within ten years"),
        ({"job": ["j1"]}, "no such field"),
    ],
)
def test_bad_choices_are_refused_with_the_cause(account, api_as, given, said):
    reply = api_as("operator").post(API, CHOICES | given)
    assert reply.status_code == 400
    assert StatusPage.objects.count() == 0
    assert said in reply.json()["detail"]


def test_bad_jobs_and_bad_pools_are_refused_together(account, api_as, pages_as):
    reply = api_as("operator").post(API, CHOICES | {"jobs": ["100%"], "pools": ["p%"]})
    assert reply.json()["errors"].keys() == {"jobs", "pools"}
    form = pages_as("operator").post("/status-pages/add/", CHOICES | {"jobs": "100%", "pools": "p%"}).text
    assert "is not a job" in form
    assert "is not a pool" in form


def test_the_form_keeps_what_was_typed_and_reads_times_in_the_readers_zone(clock, account, pages_as):
    operator = pages_as("operator")
    operator.cookies["zone"] = "Europe/Paris"
    typed = CHOICES | {"jobs": "A, b*\r\n\r\na", "pools": "typo", "needed_by": "2027-03-02T10:00"}
    refused = operator.post("/status-pages/add/", typed)
    assert refused.status_code == 400
    assert all(text in refused.text for text in (*typed.values(), "has no pool named typo"))

    saved = operator.post("/status-pages/add/", typed | {"pools": ""}, follow=True)
    page = StatusPage.objects.get()
    assert page.jobs == ["a", "b*"]
    assert page.needed_by.hour == 9
    assert "No job matches a, b*" in saved.text
    assert "2027-03-02T10:00" in operator.get(f"{page.get_absolute_url()}edit/").text
    assert b"Our run" in operator.get("/status-pages/?format=csv").getvalue()


def test_a_refused_change_keeps_what_was_typed_and_saves_nothing(share, pages_as):
    admin, url = pages_as("admin"), f"/status-pages/{share(jobs=['j1'])['id']}/edit/"
    refused = admin.post(url, CHOICES | {"title": "Renamed", "jobs": "100%"})
    assert refused.status_code == 400
    for text in ("Edit Our run", 'value="Renamed"', "100%</textarea>", "is not a job"):
        assert text in refused.text
    assert StatusPage.objects.get().title == "Our run"

    admin.post(url, CHOICES | {"title": "Renamed"})
    page = StatusPage.objects.get()
    assert (page.title, page.jobs, page.state) == ("Renamed", ["j*"], "published")


def test_a_preview_shows_what_its_reader_may_see_and_a_link_all_that_was_chosen(
    azure, sync, share, api_as, monkeypatch
):
    azure.add_pool("p1")
    azure.add_job("j1", pool="p1")
    sync()
    page = share(jobs=["j1"], pools=["p1"])
    monkeypatch.setattr(ResourceQuerySet, "visible_to", lambda rows, access: rows.exclude(key="j1"))

    board = api_as("viewer").get(f"{API}{page['id']}/board/").json()
    assert [card["name"] for card in board["jobs"] + board["pools"]] == ["p1"]
    assert "<h2>j1</h2>" in Client().get(page["link"]).text
