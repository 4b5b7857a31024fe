"""Marker secrets in every field that can hold one, and markup and formulas in every name and message."""

import csv
import io
import logging
import re

import pytest
from django.apps import apps
from django.db import connection

from dashboard.mirror.models import Node
from dashboard.simulator.model.outcome import Outcome
from dashboard.triage.models import Incident
from dashboard.upkeep.run import run_after_sync
from tests.alerts.conftest import run_alerts
from tests.web.routes import filled, routes

pytestmark = pytest.mark.embedded_only

# NEVER is shown to nobody. OPERATORS may be shown to operators, and is stored only encrypted.
NEVER, OPERATORS = "m4rkerNever", "m4rkerOperators"
MARKUP = """=cmd|' /C calc'!A0 <img src=x onerror=alert(1)>"><script>alert(2)</script>"""
SIGNED = f"https://store.blob.core.windows.net/c/b?sv=2024-11-04&sig={NEVER}"
PRINTED = f"""{SIGNED} ['mysql', '-p{NEVER}'] {{"type": "SecureString", "value": "{NEVER}"}} https://a/?code={NEVER}"""
PAIRS = [{"name": "LEVEL", "value": NEVER}]
METADATA = [{"name": MARKUP, "value": OPERATORS}, {"name": "db-password", "value": NEVER}]
REGISTRY = {"registryServer": "registry.example", "username": "puller", "password": NEVER}
TASK = {
    "commandLine": f"run {OPERATORS} --password {NEVER} && sqlcmd -P {NEVER}",
    "environmentSettings": PAIRS,
    "resourceFiles": [{"httpUrl": SIGNED, "filePath": "a"}, {"storageContainerUrl": SIGNED}],
    "containerSettings": {"imageName": "image", "containerRunOptions": f"-v {OPERATORS}", "registry": REGISTRY},
}
OUTPUTS = [{"filePattern": "*", "destination": {"container": {"containerUrl": SIGNED, "uploadHeaders": PAIRS}}}]
POOL = {
    "displayName": MARKUP,
    "metadata": METADATA,
    "startTask": TASK,
    "userAccounts": [{"name": "ops", "password": NEVER, "linuxUserConfiguration": {"sshPrivateKey": NEVER}}],
    "mountConfiguration": [
        {"azureBlobFileSystemConfiguration": dict.fromkeys(("accountKey", "sasKey", "blobfuseOptions"), NEVER)},
        {"cifsMountConfiguration": dict.fromkeys(("password", "mountOptions"), NEVER)},
    ],
    "virtualMachineConfiguration": {
        "imageReference": {"offer": MARKUP},
        "nodeAgentSKUId": "batch.node.ubuntu 22.04",
        "containerConfiguration": {"containerRegistries": [REGISTRY]},
        "extensions": [{"name": "e", "settings": {"a": NEVER}, "protectedSettings": {"a": NEVER}}],
    },
}
JOB = {
    "displayName": MARKUP,
    "metadata": METADATA,
    "commonEnvironmentSettings": PAIRS,
    "jobManagerTask": TASK | {"id": "manager", "outputFiles": OUTPUTS},
    "jobPreparationTask": TASK,
    "jobReleaseTask": TASK,
}


@pytest.fixture
def planted(azure, account, sync, hook, caplog, workers_alive):
    caplog.set_level(logging.DEBUG)
    pool = azure.add_pool("p", dedicated=4, ago=7200, **POOL)
    pool.fail_resize("AllocationFailed", MARKUP, dedicated=9, Reason=f"{MARKUP} {PRINTED}", ago=3600)
    pool.nodes.all()[0].make_unusable("Novel", MARKUP, Url=SIGNED, AccountKey=NEVER, ago=3600)
    pool.nodes.all()[1].fail_start_task(1, f"{MARKUP} {OPERATORS} {PRINTED}", ago=3600)
    azure.add_job("j", pool="p", ago=7200, **JOB)
    details = {"BlobSource": SIGNED, "CommandLine": OPERATORS, "Message": MARKUP}
    failure = Outcome(1, f"{MARKUP} {OPERATORS} {PRINTED}", "Novel", f"{MARKUP} {PRINTED}", details)
    multi = {"numberOfInstances": 1, "coordinationCommandLine": OPERATORS}
    azure.add_tasks(
        "j",
        30,
        state="completed",
        outcome=failure,
        ago=60,
        displayName=MARKUP,
        outputFiles=OUTPUTS,
        multiInstanceSettings=multi,
        **TASK,
    )
    azure.add_schedule("s", pool="p").props["jobSpecification"] |= JOB | {
        "poolInfo": {"autoPoolSpecification": {"pool": POOL}}
    }
    sync()
    assert run_after_sync(account) == []
    run_alerts()


def everything_readable(client, account):
    """Every page, API answer and export that this client gets with a GET."""
    ids = {"account": "prod", "pool": "p", "job": "j", "task": "t0", "schedule": "s"}
    many = {
        "node": Node.objects.values_list("name", flat=True),
        "incident": Incident.objects.values_list("pk", flat=True),
    }
    for route, _ in routes():
        names = set(re.findall(r"(\w+)>", route))
        if names - {*ids, *many} or route.endswith("schema/"):
            continue
        for more in [{name: value} for name in names & set(many) for value in many[name]][:6] or [{}]:
            reply = client.get(path := filled(route, ids | more))
            if reply.status_code == 200:
                yield path, reply["Content-Type"], reply.getvalue().decode()
                if "format=csv" in reply.getvalue().decode():
                    yield path, "text/csv", client.get(f"{path}?format=csv").getvalue().decode()


def test_secrets_reach_no_table_log_alert_export_or_viewer_and_text_stays_text(
    planted, account, pages_as, hook, caplog
):
    seen = {}
    for role in ("viewer", "admin"):
        seen[role] = list(everything_readable(pages_as(role), account))
        for path, kind, text in seen[role]:
            assert NEVER not in text, path
            assert OPERATORS not in text or (role == "admin" and kind != "text/csv"), path
            if "html" in kind:
                assert "<img src=x" not in text, path
                assert "<script>alert" not in text, path
            elif "csv" in kind:
                assert not [cell for row in csv.reader(io.StringIO(text)) for cell in row if cell.startswith("=")], path
    # The markers were there to be leaked.
    assert sum(OPERATORS in text for _, _, text in seen["admin"]) >= 6
    assert sum("&lt;img src=x" in text for _, _, text in seen["viewer"]) >= 6
    assert any("'=cmd" in text for _, kind, text in seen["viewer"] if "csv" in kind)

    with connection.cursor() as cursor:
        for model in apps.get_models():
            cursor.execute(f"SELECT * FROM {model._meta.db_table}")
            assert "m4rker" not in str(cursor.fetchall()), model
    assert hook.seen
    assert "m4rker" not in caplog.text + str([seen.body for seen in hook.seen])
