import math
import re

import pytest
from django.core.cache import caches
from django.core.cache.backends.locmem import LocMemCache
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.accounts.budget import Share
from dashboard.accounts.connect import connected
from dashboard.batch import NotFound
from dashboard.live import chunks
from dashboard.live.files import readable, tail
from tests.live.conftest import TASK, node_page, time_passes

pytestmark = pytest.mark.embedded_only

LOG = f"{TASK}files/log/?format=text"


def opens_on(page):
    return re.search(r'<file-viewer[^>]* data-url="[^"]*/files/([^"]+)/"', page.text)[1]


def test_a_page_opens_on_the_output_that_matters_without_calling_azure(azure, sync, pages):
    pool = azure.add_pool("p1", dedicated=2, startTask={"commandLine": "setup"})
    azure.add_job("j1")
    healthy, broken = pool.nodes.all()
    azure.add_tasks("j1", state="completed", exit_code=1, node=healthy)
    azure.add_tasks("j1", state="running", seconds=math.inf, node=healthy)
    broken.fail_start_task(1, "no driver")
    sync()
    azure.record.clear()

    assert opens_on(pages.get(TASK)) == "stderr.txt"
    assert opens_on(pages.get(TASK.replace("t0", "t1"))) == "stdout.txt"
    assert opens_on(pages.get(node_page(broken))) == "startup/stderr.txt"
    assert "<file-viewer" not in pages.get(node_page(healthy)).text
    assert not azure.record.requests
    assert "no driver" in pages.get(f"{node_page(broken)}files/startup/stderr.txt/?format=text").text


def test_following_gives_each_line_once_and_masks_a_secret_that_arrives_in_two_parts(task, pages):
    task.write_file("log", "one\npassword=")
    first = pages.get(LOG).json()
    task.write_file("log", "one\npassword=hunter2!\nthr")
    time_passes()
    second = pages.get(f"{LOG}&after={first['end']}").json()

    assert first["text"] == "one\n"
    assert first["unfinished"] == "password="
    assert second["text"] == "password=[redacted]\n"
    assert second["unfinished"] == "thr"


def test_a_file_that_was_cut_short_is_shown_from_its_start(task, pages):
    task.write_file("log", "new\n")

    piece = pages.get(f"{LOG}&after=500").json()

    assert piece["start"] == 0
    assert piece["text"] == "new\n"


@pytest.mark.parametrize("side", ["top", "bottom"])
def test_the_pieces_of_a_long_file_add_up_to_all_of_it(task, pages, monkeypatch, side):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 100)
    text = "".join(f"{'é日' * (number % 7)} line {number}\n" for number in range(40)) + "x" * 250 + "\nlast\n"
    task.write_file("log", text)

    shown = [pages.get(LOG).json()]
    start, end = 0, shown[0]["start"]
    while start < end:
        shown.append(piece := pages.get(f"{LOG}&start={start}&end={end}&side={side}").json())
        start, end = (piece["end"], end) if side == "top" else (start, piece["start"])

    assert len(shown) > 8
    assert "".join(piece["text"] for piece in sorted(shown, key=lambda piece: piece["start"])) == text


def test_followers_at_different_places_share_one_read_of_a_huge_files_end(task, azure, pages, pages_as):
    size = 5 * 2**30
    task.write_file("log", "fifteen letters\n", size=size)

    assert pages.get(LOG).json()["end"] == size
    assert pages_as("admin").get(f"{LOG}&after={size - 32}").json()["text"] == "fifteen letters\n" * 2
    assert [request.method for request in azure.record.requests if request.method == "GET"] == ["GET"]


@pytest.mark.parametrize(
    ("content", "is_text"),
    [
        (bytes(range(256)) * 9, False),
        ("Zeile\r\n".encode("utf-16"), False),
        ("Die Größe der Datei".encode("cp1252"), True),
        (b"", True),
    ],
)
def test_what_is_not_text_is_not_shown_as_text(task, pages, content, is_text):
    task.write_file("log", content)

    assert pages.get(LOG).json()["is_text"] is is_text


def test_what_was_read_reaches_neither_the_database_nor_a_shared_cache(task, pages):
    task.write_file("log", "a line to remember\n")

    with CaptureQueriesContext(connection) as queries:
        assert "a line to remember" in pages.get(LOG).text

    assert not [query for query in queries if "remember" in query["sql"]]
    assert all(isinstance(cache, LocMemCache) for cache in caches.all())


def test_text_looks_as_a_terminal_would_leave_it():
    assert readable(b"\xef\xbb\xbf\x1b[31mred\x1b[0m\r\n10%\r90%\rdone\n\0token=\x1b[1mabc123") == (
        "red\ndone\ntoken=[redacted]"
    )


@pytest.mark.parametrize(
    "text",
    [
        "it ran sqlcmd -S db -P QQQQQQQQ -d sales, all in one line",
        "sqlcmd \\\n  -P QQQQQQQQ \\\n  -d sales\n",
        '{\n "name": "DB_PASSWORD",\n "value": "QQQQQQQQ"\n}\n',
    ],
)
def test_no_cut_shows_a_part_of_a_secret(text):
    whole = text.replace("QQQQQQQQ", "[redacted]")
    for cut in range(len(text)):
        shown = readable(text.encode(), cut)
        assert whole.endswith(shown)
        assert "Q" not in shown
        assert len(shown) >= len(text) - cut - len("QQQQQQQQ")


def test_a_tail_that_starts_inside_a_secret_leaves_it_out(task, account):
    task.write_file("log", "x" * 9000 + " mysql -pQQQQQQQQ failed")
    with connected(account, Share.EVIDENCE) as client:
        assert tail(client, "jobs/j1/tasks/t0", "log", 11) == " failed"


def test_a_tail_starts_at_a_whole_line_and_says_what_is_missing(task, account):
    task.write_file("log", "password=hunter2!\nsig=abc123\nend\n")

    with connected(account, Share.EVIDENCE) as client:
        assert tail(client, "jobs/j1/tasks/t0", "log", 22) == "sig=[redacted]\nend\n"
        with pytest.raises(NotFound) as missing:
            tail(client, "jobs/j1/tasks/t0", "absent", 22)

    assert missing.value.code == "FileNotFound"
