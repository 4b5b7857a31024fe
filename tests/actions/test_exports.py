"""The files that people keep: exports, templates for other tools, and definitions with retired keys."""

import json
import re
from datetime import timedelta

import isodate
import msgspec
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.serializers import ValidationError

from dashboard.accounts.models import Account
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.exports import Remarks
from dashboard.actions.parameters import UNLIMITED, error_messages
from dashboard.actions.submit import validate_parameters
from dashboard.mirror.models.sources import snake_case
from tests.actions.examples import FORMULA, OWNER, UBUNTU
from tests.actions.forms import IN_DIALOG, fill_in
from tests.shared import azure_data

pytestmark = pytest.mark.embedded_only

CREATE = {"pool": "pool.create", "job": "job.create", "schedule": "schedule.create", "task": "task.add"}
REPORTED = {"state": "active", "eTag": "0x1", "url": "https://a/b", "odata.metadata": "https://a/$metadata"}
POOL = {"id": "p", "vmSize": "standard_d2s_v3", "virtualMachineConfiguration": UBUNTU}
JOB = {"id": "j", "poolInfo": {"poolId": "p"}}
TASK = {"id": "t", "commandLine": "run"}
ENTRY_POINT = {"commandLine": "", "containerSettings": {"imageName": "etl"}}


def read(noun, document, version="2025-06-01"):
    """Return what would be sent, and what is said of it."""
    remarks = Remarks()
    values = validate_parameters(ACTIONS[CREATE.get(noun, noun)], document, Account(api_version=version), remarks)
    return json.loads(msgspec.json.encode(values)), " ".join(remarks.sentences)


def refusal(noun, document):
    with pytest.raises(ValidationError) as refused:
        read(noun, document)
    return " ".join(error_messages(refused.value.detail))


def as_python_prints(value, spell):
    """Rewrite Azure's JSON as the older SDK's `as_dict` (in snake case) or the CLI (with nulls) has it."""
    if isinstance(value, dict):
        own = ("settings", "protectedSettings", "resourceTags")
        inner = {spell(key): each if key in own else as_python_prints(each, spell) for key, each in value.items()}
        return inner | {"additionalProperties": {}}
    if isinstance(value, list):
        return [as_python_prints(each, spell) for each in value]
    if isinstance(value, str) and re.fullmatch(r"P(\d+D)?(T[\d.HMS]+)?", value):
        return str(isodate.parse_duration(value))
    return value


def test_a_pool_from_the_cli_is_sent_without_what_azure_only_reports():
    image = UBUNTU["imageReference"] | {"exactVersion": "24.04.1", "virtualMachineImageId": None}
    exported = REPORTED | {
        "id": "p",
        "allocationState": "steady",
        "applicationLicenses": [],
        "autoScaleEvaluationInterval": "0:05:00",
        "autoScaleFormula": FORMULA,
        "cloudServiceConfiguration": None,
        "currentDedicatedNodes": 0,
        "enableAutoScale": True,
        "identity": None,
        "resizeTimeout": "0:15:00",
        "stats": None,
        "targetDedicatedNodes": 2,
        "targetLowPriorityNodes": 0,
        "targetNodeCommunicationMode": "default",
        "taskSchedulingPolicy": {"nodeFillType": "Spread"},
        "virtualMachineConfiguration": {
            "dataDisks": [{"lun": 0, "diskSizeGb": 64, "storageAccountType": "Premium_LRS"}],
            "imageReference": image,
            "nodeAgentSkuId": UBUNTU["nodeAgentSKUId"],
        },
        "vmSize": "standard_d2s_v3",
    }
    sent, said = read("pool", exported)
    disk = {"lun": 0, "diskSizeGB": 64, "managedDisk": {"storageAccountType": "premium_lrs"}}
    assert sent == POOL | {
        "virtualMachineConfiguration": UBUNTU | {"dataDisks": [disk]},
        "enableAutoScale": True,
        "autoScaleFormula": FORMULA,
        "autoScaleEvaluationInterval": "PT5M",
        "resizeTimeout": "PT15M",
        "taskSchedulingPolicy": {"nodeFillType": "spread"},
    }
    assert said == (
        "Left out as read-only: state, eTag, url, allocationState, currentDedicatedNodes and "
        "exactVersion. Left out, as the formula sets the size: targetDedicatedNodes and targetLowPriorityNodes. "
        "Left out as not valid for a new pool: targetNodeCommunicationMode."
    )
    assert read("pool", [exported]) == read("pool", {"value": [exported]}) == (sent, said)
    assert read("pool", exported, "2024-07-01.20.0")[0]["targetNodeCommunicationMode"] == "default"
    assert read("pool", POOL) == (POOL, "")


def test_powershells_names_numbers_and_dictionaries_are_understood():
    pool = {
        "Id": "p",
        "State": 0,
        "CurrentDedicatedComputeNodes": 1,
        "AutoScaleEnabled": False,
        "TargetDedicatedComputeNodes": 3,
        "ResizeTimeout": {"Ticks": timedelta(minutes=20).seconds * 10**7, "Minutes": 20},
        "VirtualMachineSize": "standard_d2s_v3",
        "VirtualMachineConfiguration": UBUNTU,
        "TaskSchedulingPolicy": {"ComputeNodeFillType": 1},
        "Metadata": {"owner": "ops"},
    }
    changed = {"enableAutoScale": False, "targetDedicatedNodes": 3, "resizeTimeout": "PT20M", "metadata": OWNER}
    assert read("pool", pool)[0] == POOL | changed | {"taskSchedulingPolicy": {"nodeFillType": "pack"}}
    job = {"PoolInformation": {"PoolId": "p"}, "Constraints": {"MaxWallClockTime": {"Ticks": 2**63 - 1}}}
    schedule = {"Id": "s", "ETag": "0x1", "Schedule": {"DoNotRunUntil": "/Date(1893456000000)/"}}
    assert read("schedule", schedule | {"JobSpecification": job})[0] == {
        "id": "s",
        "schedule": {"doNotRunUntil": "2030-01-01T00:00:00Z"},
        "jobSpecification": {"poolInfo": {"poolId": "p"}, "constraints": {"maxWallClockTime": UNLIMITED}},
    }
    shallow = {"ImageReference": "Microsoft.Azure.Commands.Batch.Models.PSImageReference"}
    assert "-Depth 10" in refusal("pool", pool | {"VirtualMachineConfiguration": shallow})


def test_a_disabled_schedule_without_times_is_taken_with_a_word():
    sent, said = read("schedule", {"id": "s", "state": "disabled", "jobSpecification": {"poolInfo": {"poolId": "p"}}})
    assert sent["schedule"] == {}
    assert "The new one starts active." in said


def test_in_a_clone_an_exports_null_drops_that_part():
    assert read("pool.clone", REPORTED | {"id": "copy", "startTask": None})[0] == {"id": "copy", "startTask": None}


def test_a_list_of_exported_tasks_gets_each_word_once():
    tasks = [REPORTED | TASK | {"id": name, "executionInfo": {"exitCode": 1}, "nodeInfo": None} for name in "ab"]
    for document in (tasks, {"odata.metadata": "https://a", "value": tasks}):
        assert read("job.addtaskcollection", document) == (
            {"value": [TASK | {"id": name} for name in "ab"]},
            "Left out as read-only: state, eTag, url and executionInfo.",
        )


def microsofts_answers():
    """Yield each pool, job, schedule and task in Microsoft's examples, and in its recordings since 2020-09."""
    for file in azure_data("openapi/examples").iterdir():
        if kind := re.fullmatch(r"(Pool|Job|JobSchedule|Task)Get(_.*)?", file.stem):
            yield kind[1].lower().replace("jobs", "s"), json.loads(file.read_bytes())["responses"]["200"]["body"]
    paths = {"pool": "/pools", "job": "/jobs", "schedule": "/jobschedules", "task": "/jobs/[^/]+/tasks"}
    seen = set()
    for each in map(json.loads, azure_data("recordings/exchanges.jsonl").read_bytes().splitlines()):
        body = each["response_body"]
        if (each["api_version"] or "") > "2020-09" and isinstance(body, dict) and "eTag" in body:
            for noun, path in paths.items():
                if re.fullmatch(f"{path}/[^/]+", each["path"]) and (shape := (body["id"], *body)) not in seen:
                    seen.add(shape)
                    yield noun, body


def test_what_azure_has_answered_is_taken_in_every_spelling():
    def outcome(noun, document):
        try:
            return read(noun, document, "2024-07-01.20.0")[0]
        except ValidationError as error:
            return error_messages(error.detail)

    taken, refused = 0, set()
    for noun, answer in microsofts_answers():
        sent = outcome(noun, answer := answer | {"id": "copy"})
        if isinstance(sent, list):
            refused.update(sent)
            continue
        taken += 1
        assert outcome(noun, as_python_prints(answer, str)) == sent
        assert outcome(noun, as_python_prints(answer, snake_case)) == sent
    assert taken > 30
    assert {each for each in refused if not re.search("no longer takes|Type it in|managed identity", each)} == set()


MOUNT = {"accountName": "a", "containerName": "c", "relativeMountPath": "m", "accountKey": None, "sasKey": None}
ARM_POOL = {"type": "Microsoft.Batch/batchAccounts/pools", "name": "a/p", "properties": {"vmSize": "s"}}


@pytest.mark.parametrize(
    ("noun", "document", "said"),
    [
        ("pool", REPORTED | POOL | {"targetDedicatedNods": 1}, "Did you mean targetDedicatedNodes?"),
        ("pool", REPORTED | POOL | {"startTask": {"commandLine": "a", "state": "b"}}, "startTask.state: There is no"),
        ("pool", REPORTED | POOL | {"vm_size": "other"}, "vm_size: There is no such field"),
        ("pool", REPORTED | POOL | {"enableAutoScale": False, "autoScaleFormula": "x"}, "It needs autoscale on"),
        ("task", TASK | {"poolId": "p"}, "poolId: There is no such field"),
        ("pool", [REPORTED | POOL] * 2, "This is a list of 2. Give one of them."),
        (
            "pool",
            REPORTED | POOL | {"userAccounts": [{"name": "a", "password": None}]},
            "password: Azure does not give",
        ),
        (
            "pool",
            REPORTED | POOL | {"mountConfiguration": [{"azureBlobFileSystemConfiguration": MOUNT}]},
            "accountKey: Azure does not give this secret back",
        ),
        ("job", REPORTED | JOB | {"commonEnvironmentSettings": [{"name": "A", "value": "(hidden)"}]}, "Type the real"),
        ("task", REPORTED | TASK | {"commandLine": "sqlcmd -P [redacted]"}, "commandLine: This stands for a hidden"),
        ("pool", REPORTED | POOL | {"identity": {"type": "UserAssigned"}}, "only Azure Resource Manager can give it"),
        ("pool", REPORTED | POOL | {"resourceTags": {"a": "b"}}, "no longer takes it. Use metadata."),
        ("pool", ARM_POOL, "This is Azure Resource Manager's JSON"),
        ("pool", {"value": [ARM_POOL, ARM_POOL]}, "This is Azure Resource Manager's JSON"),
        ("pool.edit", {"properties": {"startTask": {}}}, "This is Azure Resource Manager's JSON"),
        ("pool", {"name": "p", "scaleSettings": {"fixedScale": {}}}, "This is Azure Resource Manager's JSON"),
        ("pool", {"contentVersion": "1.0.0.0", "resources": [ARM_POOL]}, "Azure Resource Manager template"),
        ("pool", {"parameters": {}, "pool": POOL}, "a template for Batch Explorer"),
        ("job", {"job": {"type": "Microsoft.Batch/batchAccounts/jobs", "properties": JOB}}, "under job.properties"),
        ("job.addtaskcollection", {"templateMetadata": {}, "job": {}}, "a template for Batch Explorer"),
        ("job", {"poolId": {"value": "p"}}, "only the parameters of a template"),
        ("job", JOB | {"taskFactory": {"type": "parametricSweep"}}, "then use Add tasks from a file"),
        ("task", TASK | {"runElevated": True}, 'For true, use "userIdentity"'),
        ("task", TASK | {"resourceFiles": [{"blob_source": "u"}]}, "Azure no longer takes it. Use httpUrl"),
        ("task", TASK | {"exitConditions": {"schedulingError": {}}}, "Use preProcessingError"),
        ("pool", REPORTED | POOL | {"maxTasksPerNode": 4}, "Use taskSlotsPerNode"),
        ("pool", POOL | {"targetDedicated": 4}, "Azure no longer takes it. Use targetDedicatedNodes"),
        ("pool.resize", {"targetDedicated": 4}, "Azure no longer takes it. Use targetDedicatedNodes"),
        ("pool", POOL | {"virtualMachineConfiguration": UBUNTU | {"osType": "linux"}}, "nodeAgentSKUId decide"),
        ("task", TASK | {"commandLine": ""}, "Only a task with containerSettings may have none"),
        ("pool", POOL | {"startTask": {"commandLine": ""}}, "startTask.commandLine: Give a command"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_what_to_do(noun, document, said):
    assert said in refusal(noun, document)


def test_every_kind_of_container_task_may_have_no_command():
    side_tasks = dict.fromkeys(("jobManagerTask", "jobPreparationTask", "jobReleaseTask"), ENTRY_POINT | {"id": "a"})
    for noun, document in {"task": TASK | ENTRY_POINT, "pool": POOL | {"startTask": ENTRY_POINT}}.items():
        assert read(noun, document)[0] == document
    assert read("job", JOB | side_tasks)[0] == JOB | side_tasks


def test_an_empty_command_goes_through_add_clone_edit_and_rerun(azure, sync, pages_as, ask, carry_out):
    pool = azure.add_pool("p1", startTask=ENTRY_POINT)
    azure.add_job("j1")
    azure.add_tasks("j1", state="completed", exit_code=1, **ENTRY_POINT)
    sync()
    pages, job = pages_as("admin"), "/accounts/prod/jobs/j1/"
    azure.record.clear()

    fill_in(pages, f"{job}add-task/", id="typed", **{"containerSettings.imageName": "etl"})
    fill_in(pages, f"{job}tasks/t0/clone/")
    rerun = ask("jobs/j1/tasks/t0/reactivate")
    edit = json.dumps({"startTask": {"containerSettings": {"imageName": "etl:2"}}})
    fill_in(pages, "/accounts/prod/pools/p1/edit/", json=edit)
    carry_out()

    added = [each.body for each in azure.record.requests if each.method == "POST" and each.path.endswith("/tasks")]
    assert {task["id"]: task["commandLine"] for task in added} == {"typed": "", "t0-copy": ""}
    assert {name: pool.props["startTask"][name] for name in ENTRY_POINT} == ENTRY_POINT | {
        "containerSettings": {"imageName": "etl:2"}
    }
    rerun.refresh_from_db()
    assert rerun.state == "succeeded"


def test_our_own_answers_can_be_posted_back(azure, sync, api_as, ask, carry_out):
    azure.add_pool("p1", autoScaleFormula=FORMULA, metadata=OWNER, startTask={"commandLine": "setup"})
    azure.add_job("j1", priority=5)
    azure.add_schedule("s1", pool="p1")
    sync()
    api = api_as("admin")
    answers = {
        path: api.get(f"/api/v1/accounts/prod/{path}/").json() for path in ("pools/p1", "jobs/j1", "jobschedules/s1")
    }
    asked = [ask(path.partition("/")[0], answer | {"id": "copy"}) for path, answer in answers.items()]
    carry_out()

    for operation in asked:
        ended = api.get(f"/api/v1/operations/{operation.pk}/").json()
        assert ended["state"] == "succeeded", ended
        assert "synced_at" in ended["remarks"][0]
    made = azure.pools["copy"].props
    assert (made["autoScaleFormula"], made["metadata"]) == (FORMULA, OWNER)
    assert azure.jobs["copy"].props["priority"] == 5


def test_an_uploaded_export_takes_the_typed_id_and_says_what_it_leaves_out(azure, account, pages_as, carry_out):
    pages, url = pages_as("admin"), "/accounts/prod/create-pool/"
    exported = json.dumps([as_python_prints(REPORTED | POOL | {"targetDedicatedNodes": 9}, snake_case)])

    def form():
        return {
            "id": "mine",
            "targetDedicatedNodes": "1",
            "file": SimpleUploadedFile("p.json", exported.encode("utf-16")),
        }

    said = "Left out as read-only: state, e_tag and url."
    assert said in pages.post(url, form(), headers=IN_DIALOG | {"HX-Target": "effect"}).text
    assert said in pages.post(url, form(), follow=True).text
    assert carry_out().state == "succeeded"
    assert azure.pools["mine"].target_dedicated == 1
    template = fill_in(pages, url, id="mine", json=json.dumps(ARM_POOL))
    assert "Azure Resource Manager&#x27;s JSON" in template.text


def test_a_masked_option_is_never_written_back(azure, sync, pages_as, ask, carry_out):
    command, secret = "sqlcmd -S db -P hunter2", [{"name": "db-password", "value": "hunter3"}]
    pool = azure.add_pool("p1", startTask={"commandLine": command}, metadata=secret)
    sync()
    pages, url = pages_as("admin"), "/accounts/prod/pools/p1/"
    assert "hunter" not in pages.get(f"{url}edit/").text

    changed = fill_in(pages, f"{url}edit/", **{"startTask.commandLine": "sqlcmd -S other -P [redacted]"})
    assert "This stands for a hidden value" in changed.text
    kept = {"startTask": {"waitForSuccess": False}, "metadata": [secret[0] | {"value": "(hidden)"}, *OWNER]}
    fill_in(pages, f"{url}edit/", json=json.dumps(kept))
    carry_out()
    fill_in(pages, f"{url}clone/")
    carry_out()
    for each in (pool, azure.pools["p1-copy"]):
        assert (each.props["startTask"]["commandLine"], each.props["metadata"]) == (command, secret + OWNER)
