"""Outputs and errors in our own words, model-labelled by what would cure them."""

import pytest

from dashboard.mirror.problems import problem
from dashboard.triage.node_errors import fault_in_error, fault_in_output

OUTPUTS = {
    "passing": (
        "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 911 (apt-get)",
        "dpkg: error: dpkg frontend lock was locked by another process with pid 4",
        "Waiting for cache lock: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7",
        "Another app is currently holding the yum lock; waiting for it to exit...",
        "error: can't create transaction lock on /var/lib/rpm/.rpm.lock (Resource temporarily unavailable)",
        "Error response from daemon: toomanyrequests: You have reached your pull rate limit.",
        "curl: (22) The requested URL returned error: 429",
        "curl: (6) Could not resolve host: packages.example.org",
        "curl: (28) Operation timed out after 30001 milliseconds with 0 bytes received",
        'Get "https://registry.example/v2/": net/http: TLS handshake timeout',
        "HTTP request sent, awaiting response... 503 Service Unavailable",
        "Invoke-WebRequest : The remote name could not be resolved: 'downloads.example'",
        # What is missing was lost to the fault before it.
        "E: Could not get lock /var/lib/dpkg/lock-frontend\n./setup.sh: line 4: pip3: command not found",
        "W: Failed to fetch InRelease  Temporary failure resolving 'archive'\nE: Unable to locate package jq",
        "WARNING: Retrying after ReadTimeoutError: Read timed out.\nERROR: No matching distribution found for numpy",
    ),
    "definition": (
        "./setup.sh: line 2: azcopy: command not found",
        "/bin/sh: 1: ./install.sh: not found",
        "'choco' is not recognized as an internal or external command,",
        "E: Unable to locate package libfoo9",
        "E: Could not open lock file /var/lib/dpkg/lock-frontend - open (13: Permission denied)\n"
        "E: Unable to acquire the dpkg frontend lock (/var/lib/dpkg/lock-frontend), are you root?",
        "mount error(13): Permission denied",
        "mount.nfs: Connection timed out",
        "Status: 403 Server failed to authenticate the request.\nSignature not valid in the specified time frame",
        "curl: (22) The requested URL returned error: 404",
        "Error response from daemon: manifest for acme/tool:9 not found: manifest unknown",
        "Error response from daemon: Head https://acme.azurecr.io/v2/x: unauthorized: authentication required",
        "/bin/bash^M: bad interpreter: No such file or directory",
        "Do you want to continue? [Y/n] Abort.",
        # It got over the passing fault.
        "Waiting for cache lock: Could not get lock\n./setup.sh: line 9: fetch: command not found",
        "E: Could not get lock\nSetting up jq (1.6)\ncp: cannot stat 'a.conf': No such file or directory",
        "curl: (28) Connection timed out\ncurl: (22) The requested URL returned error: 403",
    ),
    "machine": (
        "tar: data.bin: Cannot write: No space left on device",
        "E: You don't have enough free space in /var/cache/apt/archives/.",
        "mkdir: cannot create directory '/mnt/x': Input/output error",
        "Unable to determine the device handle for GPU 0001:00:00.0: Unknown Error",
    ),
    "unknown": (
        "",
        "Setup failed",
        "Fetched 429 kB in 1s (503 kB/s)\nGet:404 http://archive jammy/main libx [403 kB]",
        "+ curl --connect-timeout 5 --retry 3 https://example.org/install.sh",
    ),
}


@pytest.mark.parametrize(("origin", "output"), [(origin, each) for origin, alike in OUTPUTS.items() for each in alike])
def test_an_output_tells_where_its_fault_lies(origin, output):
    assert fault_in_output(output).origin.value == origin


@pytest.mark.parametrize(
    ("code", "detail", "origin"),
    [
        ("DiskFull", "", "machine"),
        ("MountConfigurationError", "", "definition"),
        ("MountConfigurationError", "mount.nfs: Connection timed out", "definition"),
        ("MountConfigurationError", "E: Could not get lock /var/lib/dpkg/lock-frontend", "passing"),
        ("ApplicationPackageError", "", "definition"),
        ("ApplicationPackageError", "The operation timed out", "passing"),
        ("BatchAgentInstallationFailure", "", "definition"),
        ("ContainerInvalidImage", "manifest unknown", "definition"),
        ("ContainerInvalidImage", "toomanyrequests: too many pulls", "passing"),
        ("ContainerInvalidSettings", "", "definition"),
        ("BlobAccessDenied", "", "definition"),
        ("BlobNotFound", "", "definition"),
        ("BlobDownloadTimedOut", "", "passing"),
        ("BlobDownloadMiscError", "", "unknown"),
        ("ResourceContainerListMiscError", "", "definition"),
        ("ResourceFileWriteFailed", "", "machine"),
        ("CommandLaunchFailed", "", "definition"),
        ("SomethingNew", "", "unknown"),
    ],
)
def test_an_errors_details_can_overrule_its_code(code, detail, origin):
    error = problem({"code": code, "errorDetails": [{"name": "Message", "value": detail}]})
    assert fault_in_error(error).origin.value == origin
