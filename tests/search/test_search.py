import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.mirror.models import Job, Node, Pool, Schedule, Task
from dashboard.search import find as searching

HOST = "acme.eastus.batch.azure.com"
RESOURCE_ID = "/subscriptions/s/resourceGroups/jobs/providers/Microsoft.Batch/batchAccounts/acme"


def add(kind, *names, **columns):
    rows = [kind(name=name, key=name.lower(), changed_at=timezone.now(), **columns) for name in names]
    return kind.objects.bulk_create(rows)[-1]


@pytest.fixture
def accounts(db):
    prod = Account.objects.create(name="prod", azure_name="acme", url=f"https://{HOST}")
    lab = Account.objects.create(name="lab", azure_name="acmelab", url="https://acmelab.eastus.batch.azure.com")
    add(Node, "tvmps_0a1b2c_d", pool=add(Pool, "Render", account=prod))
    add(Task, "frame-1", "frame-10", "Keyframe-2", job=add(Job, "Render-Nightly", account=prod))
    add(Job, "hourly:job-1", account=prod)
    add(Schedule, "hourly", account=prod)
    add(Task, "frame-1", job=add(Job, "render-nightly", account=lab))
    return [prod, lab]


def search(accounts, text):
    reader = Access.of_teams([None])
    reader.accounts = accounts
    return searching.search(reader, text)


def urls(accounts, text):
    return [match.url.removeprefix("/accounts/") for match in search(accounts, text).matches]


def test_whatever_is_pasted_leads_to_the_one_thing_it_names(accounts):
    job, node = "/accounts/prod/jobs/Render-Nightly/", "/accounts/prod/pools/Render/nodes/tvmps_0a1b2c_d/"
    pages = {
        "RENDER": "/accounts/prod/pools/Render/",
        ' "frame-10",\n': f"{job}tasks/frame-10/",
        "hourly": "/accounts/prod/jobschedules/hourly/",
        "hourly%3Ajob-1": "/accounts/prod/jobs/hourly:job-1/",
        "TVM:tvmps_0a1b2c_d": node,
        "render/tvmps_0a1b2c_d": node,
        "render-nightly frame-10": f"{job}tasks/frame-10/",
        "lab": "/accounts/lab/",
        HOST: "/accounts/prod/",
        f"https://{HOST}/jobs/render-nightly?api-version=2025-06-01": job,
        f"https://{HOST}/jobs/render-nightly/tasks/frame-1/files/stderr.txt": f"{job}tasks/frame-1/",
        f"https://{HOST}/pools/render/nodes/tvmps_0a1b2c_d/files/workitems/j/job-1/t/wd": node,
        f"https://{HOST}/jobschedules/hourly": "/accounts/prod/jobschedules/hourly/",
        f"{RESOURCE_ID}/pools/render": "/accounts/prod/pools/Render/",
        f"https://portal.azure.com/#@acme.com/resource{RESOURCE_ID}/accountOverview": "/accounts/prod/",
        "https://deck.example.com/accounts/lab/jobs/render-nightly/": "/accounts/lab/jobs/render-nightly/",
        "/mnt/batch/tasks/workitems/render-nightly/job-1/frame-10/wd/out.log": f"{job}tasks/frame-10/",
        r"D:\batch\tasks\workitems\render-nightly\job-1\frame-10\wd": f"{job}tasks/frame-10/",
    }
    assert {text: getattr(search(accounts, text).sole, "url", None) for text in pages} == pages


def test_whole_ids_come_before_starts_and_starts_before_middles(accounts):
    tasks = "prod/jobs/Render-Nightly/tasks"
    assert urls(accounts[:1], "frame-1") == [f"{tasks}/frame-1/", f"{tasks}/frame-10/"]
    assert urls(accounts[:1], "frame-") == [f"{tasks}/frame-1/", f"{tasks}/frame-10/", f"{tasks}/Keyframe-2/"]
    assert urls(accounts, "1b2c") == ["prod/pools/Render/nodes/tvmps_0a1b2c_d/"]
    assert len(urls(accounts[:1], "render-nightly/")) == 3
    assert urls(accounts, "frame_") == urls(accounts, "f%e") == []
    assert search(accounts, "frame-1").sole is None


def test_nothing_is_found_in_an_account_that_the_person_cannot_see(accounts, pages_as):
    viewer = pages_as("viewer", only_on=accounts[1])
    assert viewer.get("/jump/", {"q": "frame-1"}).url == "/accounts/lab/jobs/render-nightly/tasks/frame-1/"
    for text in ("frame-10", "prod", "1b2c", f"https://{HOST}/jobs/render-nightly", f"{RESOURCE_ID}/pools/render"):
        assert "No id in your accounts matches." in viewer.get("/jump/", {"q": text}).text


def test_what_was_deleted_is_found_by_its_whole_id_and_yields_to_a_namesake(accounts, pages_as):
    earlier = add(Job, "Render-Nightly", account=accounts[0], gone_at=timezone.now())
    add(Task, "frame-10", "only-then", job=earlier)
    found = search(accounts, "frame-10")
    assert [match.deleted for match in found.matches] == [False, True]
    assert found.sole is found.matches[0]
    assert pages_as("viewer").get("/jump/?q=only-then", follow=True).status_code == 200
    assert urls(accounts[:1], "render-ni") == ["prod/jobs/Render-Nightly/"]


def test_a_search_that_was_cut_short_says_so(accounts, monkeypatch):
    add(Task, *(f"a-{n}-x" for n in range(10, 30)), job=add(Job, "newest", account=accounts[0]))
    assert search(accounts, "a-").more
    assert search(accounts, "-12-").cut_short == []
    monkeypatch.setattr(searching, "MAX_SCANNED", 10)
    assert [len(urls(accounts, text)) for text in ("-20-", "-19-", "a-19")] == [1, 0, 1]
    assert search(accounts, "-19-").cut_short[0].startswith("Only 10 task ids were searched")
    assert search(accounts, "a-19-x").cut_short == []
    monkeypatch.setattr(searching, "MAX_PARENTS", 1)
    assert "Only the tasks of the newest 1 job were searched." in search(accounts, "frame-10").cut_short
    assert search(accounts[:1], "render-nightly/frame-10").sole


def test_more_jobs_cost_no_more_queries(accounts, django_assert_max_num_queries):
    add(Job, *(f"j{n}" for n in range(1000)), account=accounts[0])
    with django_assert_max_num_queries(22):
        assert urls(accounts, "absent") == []


def test_any_text_is_answered_and_stays_text(accounts, pages_as):
    viewer = pages_as("viewer")

    @settings(max_examples=40)
    @given(
        st.lists(st.sampled_from(["/", "jobs", "tasks", "%00", "%ff", "https://", "[", "<i>"]) | st.text(max_size=3))
    )
    def check(parts):
        response = viewer.get("/jump/", {"q": "".join(parts)}, headers={"HX-Request": "true"})
        assert response.status_code == 200
        assert "<i>" not in response.text

    check()
    assert "&lt;i&gt;" in viewer.get("/jump/", {"q": "<i>x"}).text
    too_long = viewer.get("/jump/", {"q": "x" * 2001})
    assert too_long.status_code == 400
    assert "The limit is 2,000 characters" in too_long.text


def test_the_api_gives_the_same_matches(accounts, api_as):
    viewer = api_as("viewer", only_on=accounts[0])
    first, second = viewer.get("/api/v1/jump/?q=Frame-1").json()["results"]
    assert (first["id"], first["subject"], first["exact"]) == ("frame-1", "jobs/Render-Nightly/tasks/frame-1", True)
    assert (second["id"], second["exact"]) == ("frame-10", False)
    assert viewer.get("/api/v1/jump/").status_code == 400


@pytest.mark.django_db
def test_someone_with_no_account_finds_nothing():
    assert search([], "frame").matches == []
