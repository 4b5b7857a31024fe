"""Blob names and addresses, without a database or a server."""

import pytest

from dashboard.batch.blobs import Blob, StorageError, storage_url
from dashboard.live.output_files import known_logs, output_files

LINUX, WINDOWS = "workitems/j1/job-1/t0", "workitems\\j1\\job-1\\t0"


def entries(pattern, path="out", root=LINUX, condition="taskCompletion"):
    container = {"containerUrl": "https://store.blob.core.windows.net/logs?sig=hush", "path": path}
    entry = {"filePattern": pattern, "destination": {"container": container}}
    task = {
        "id": "t0",
        "nodeInfo": {"taskRootDirectory": root},
        "environmentSettings": [{"name": "LOGS", "value": "var/log"}],
        "outputFiles": [entry | {"uploadOptions": {"uploadCondition": condition}}, None, {"filePattern": 3}],
    }
    return output_files(task, "j1")[:1]


@pytest.mark.parametrize(
    ("pattern", "path", "root", "file", "names"),
    [
        ("../std*.txt", "out", LINUX, "stderr.txt", ["out/stderr.txt"]),
        ("../std*.txt", "out/", LINUX, "stdout.txt", ["out/stdout.txt"]),
        ("../std???.txt", None, LINUX, "stderr.txt", ["stderr.txt"]),
        ("../std[!o]rr.txt", "out", LINUX, "stderr.txt", ["out/stderr.txt"]),
        ("../stderr.txt", "out", LINUX, "stderr.txt", ["out"]),
        ("../stderr.txt", None, LINUX, "stderr.txt", ["stderr.txt"]),
        ("../stderr.txt", "out", LINUX, "stdout.txt", []),
        ("std*.txt", "out", LINUX, "stderr.txt", []),
        ("**/*", "out", LINUX, "stderr.txt", []),
        ("../STD*.txt", "out", LINUX, "stderr.txt", []),
        ("$AZ_BATCH_TASK_DIR/*.txt", "out", LINUX, "stderr.txt", ["out/stderr.txt"]),
        ("${AZ_BATCH_TASK_WORKING_DIR}/../stderr.txt", "a/b.txt", LINUX, "stderr.txt", ["a/b.txt"]),
        ("/mnt/batch/tasks/workitems/j1/job-1/t0/std*", "out", LINUX, "stderr.txt", ["out/stderr.txt"]),
        ("../**/*.txt", "out", LINUX, "stderr.txt", ["out/stderr.txt"]),
        ("**/*.log", "out", LINUX, "wd/a/b.log", ["out/a/b.log", "out/b.log"]),
        ("$LOGS/$AZ_BATCH_TASK_ID.log", "out", LINUX, "wd/var/log/t0.log", ["out"]),
        ("*.log", "out", LINUX, "wd/.command.log", []),
        ("**", "out", LINUX, "wd/.command.log", []),
        (".command.*", "out", LINUX, "wd/.command.log", ["out/.command.log"]),
        ("..\\STD*.txt", "out\\t0", WINDOWS, "stderr.txt", ["out/t0/stderr.txt"]),
        ("%AZ_BATCH_TASK_DIR%\\std*.txt", "out", WINDOWS, "stderr.txt", ["out/stderr.txt"]),
        ("D:\\batch\\tasks\\workitems\\j1\\job-1\\t0\\stderr.txt", "e.txt", WINDOWS, "stderr.txt", ["e.txt"]),
        ("../" + "**/" * 300 + "*a" * 40, "out", LINUX, "wd/" + "a/" * 500 + "a" * 39, []),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_gets_the_blob_name_that_azure_gives_it(pattern, path, root, file, names):
    assert entries(pattern, path, root)[0].blob_names(file) == names


def test_only_logs_in_the_tasks_directory_are_known():
    assert known_logs(entries("../*")) == ["stderr.txt", "stdout.txt"]
    assert known_logs(entries("run.log") + entries(".command.err") + entries("result.bam")) == [
        "wd/.command.err",
        "wd/run.log",
    ]
    assert known_logs(entries("../../other/stderr.txt") + entries("/var/log/*.log") + entries("*")) == []
    assert "hush" not in repr(entries("../*"))


@pytest.mark.parametrize(
    ("condition", "exit_codes"), [("TaskSuccess", [0]), ("taskfailure", [1, None]), ("taskCompletion", [0, 1, None])]
)
def test_the_condition_goes_by_the_exit_code(condition, exit_codes):
    assert list(filter(entries("../*", condition=condition)[0].applies, [0, 1, None])) == exit_codes


@pytest.mark.parametrize(
    ("text", "cloud", "url"),
    [
        (" Store1 ", "public", "https://store1.blob.core.windows.net"),
        ("store1", "usgov", "https://store1.blob.core.usgovcloudapi.net"),
        ("store1", "china", "https://store1.blob.core.chinacloudapi.cn"),
        ("store1.blob.core.windows.net", "china", "https://store1.blob.core.windows.net"),
        ("https://Store1.z7.blob.storage.azure.net.:443/", "public", "https://store1.z7.blob.storage.azure.net"),
        ("127.0.0.1:10000/devstoreaccount1/", "public", "http://127.0.0.1:10000/devstoreaccount1"),
    ],
)
def test_an_allowed_storage_account_is_spelt_as_its_blobs_spell_it(text, cloud, url):
    assert storage_url(text, cloud) == url == Blob.at(f"{url}/logs?sig=x", "a b.txt").storage


@pytest.mark.parametrize(
    "text",
    [
        *("", "*", "*.blob.core.windows.net", "http://hush.blob.core.windows.net", "https://127.0.0.1:10000"),
        *("https://a.blob.core.windows.net/hush", "https://a.blob.core.windows.net?sig=hush", "https://hush@a.net"),
    ],
)
def test_what_is_not_one_storage_account_is_refused_without_being_repeated(text):
    with pytest.raises(ValueError, match=r"^(?!.*hush)"):
        storage_url(text, "public")


@pytest.mark.parametrize(
    ("container_url", "name"),
    [
        ("http://store.blob.core.windows.net/logs?sig=hush", "a"),
        ("https://store.blob.core.windows.net@other.example/logs?sig=hush", "a"),
        ("https://other.example\\.store.blob.core.windows.net/logs?sig=hush", "a"),
        ("https://store.blob.core.windows.net?sig=hush", "a"),
        ("https://[store/logs?sig=hush", "a"),
        ("http://127.0.0.1:1/store/%2E%2E/other/logs?sig=hush", "a"),
        ("http://127.0.0.1:1/store/logs?sig=hush", "..\\..\\other\\logs\\a"),
        ("https://store.blob.core.windows.net/logs?sig=hush", "a" * 2000),
    ],
    ids=lambda value: value[:50],
)
def test_a_destination_that_could_lead_elsewhere_is_refused(container_url, name):
    with pytest.raises(StorageError, match=r"^(?!.*hush)"):
        Blob.at(container_url, name)


def test_an_address_is_built_again_from_its_parts():
    blob = Blob.at("https://store.blob.core.windows.net/logs/run?comp=list&sp=r&sig=a+b%2B#x", "a?b#c d")
    assert blob.url == "https://store.blob.core.windows.net/logs/run/a%3Fb%23c%20d"
    assert blob.sas == {"sp": "r", "sig": "a+b+"}
    assert "sig" not in repr(blob)
