"""An example of every action: what it is aimed at, what is asked, and what Azure must show afterwards.

Each is set up under a name that the test gives, so that several fit in one account.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote

from dashboard.simulator import SUCCESS

FORMULA = "$TargetDedicatedNodes = 2;"
UBUNTU = {
    "imageReference": {"publisher": "canonical", "offer": "ubuntu-24_04-lts", "sku": "server", "version": "latest"},
    "nodeAgentSKUId": "batch.node.ubuntu 24.04",
}
UBUNTU_CHOICE = "canonical|ubuntu-24_04-lts|server|batch.node.ubuntu 24.04"
OWNER = [{"name": "owner", "value": "ops"}]


@dataclass
class Example:
    # Takes the simulator and the name. Makes the target and returns it, or None for the account.
    make: Callable
    # Takes that target (or the simulator) and the name.
    shows: Callable
    # In these, NAME and NODE stand for the name and for the target's first node.
    body: dict = field(default_factory=dict)
    # What is typed on the page, where that is not the body's own keys.
    form: dict | None = None
    # The API's address, under the target's. By default, the action's own suffix or verb.
    address: str | None = None


def thumbprint(name):
    return name.encode().hex().ljust(40, "0")


def filled(template, name, made):
    node = made.nodes.all()[0].id if hasattr(made, "nodes") and made.nodes.all() else ""
    text = json.dumps(template).replace("NAME", name).replace("NODE", node).replace("THUMB", thumbprint(name))
    return json.loads(text)


def subject_of(made):
    if made is None:
        return ""
    kind = type(made).__name__
    if kind == "Node":
        return f"pools/{made.pool.id}/nodes/{quote(made.id)}/"
    if kind == "Task":
        return f"jobs/{made.job.id}/tasks/{made.id}/"
    return f"{ {'Pool': 'pools', 'Job': 'jobs', 'Schedule': 'jobschedules'}[kind] }/{made.id}/"


def then(make, change):
    def made(azure, name):
        change(target := make(azure, name))
        azure.clock.advance(5)
        return target

    return made


def nothing(azure, name):
    return None


def pool(azure, name):
    return azure.add_pool(name, dedicated=2, startTask={"commandLine": "echo old"}, ago=3600)


def scaling_pool(azure, name):
    return azure.add_pool(name, dedicated=2, autoScaleFormula=FORMULA, ago=3600)


def node(azure, name):
    return pool(azure, name).nodes.all()[0]


def node_with_user(azure, name):
    made = node(azure, name)
    made.users["ada"] = {"name": "ada"}
    return made


def job(azure, name):
    return azure.add_job(name, pool=pool(azure, name).id, ago=3600)


def running_task(azure, name):
    return azure.add_tasks(job(azure, name).id, 1, state="running", seconds=math.inf, ago=60)[0]


def failed_task(azure, name):
    return azure.add_tasks(job(azure, name).id, 1, state="completed", exit_code=1, rerun=SUCCESS, ago=60)[0]


def schedule(azure, name):
    return azure.add_schedule(name, pool=pool(azure, name).id, ago=60)


def certificate(state):
    def make(azure, name):
        made = {"thumbprint": thumbprint(name), "thumbprintAlgorithm": "sha1", "state": state}
        azure.certificates[thumbprint(name)] = made | {"stateTransitionTime": "2020-01-01T00:00:00Z"}

    return make


def certificates(azure):
    return {each["thumbprint"]: each["state"] for each in azure.certificates.all()}


def is_gone(kind):
    return lambda made, name: name not in getattr(made.account, kind)


def in_state(*states):
    return lambda made, name: made.state in states


def was_sent(suffix):
    def shows(made, name):
        writes = made.pool.account.record.writes()
        return [each.path for each in writes].count(f"/{subject_of(made)}{suffix}") == 1

    return shows


CERTIFICATE = "certificates(thumbprintAlgorithm=sha1,thumbprint=THUMB)"
WHICH = {"thumbprintAlgorithm": "sha1", "thumbprint": "THUMB"}

EXAMPLES = {
    "pool.resize": Example(pool, lambda made, _: made.current_dedicated == 4, {"targetDedicatedNodes": 4}),
    "pool.stopresize": Example(
        then(pool, lambda made: made.stick_resize(9, 0)), lambda made, _: made.allocation.state == "steady"
    ),
    "pool.hold": Example(
        scaling_pool,
        lambda made, _: made.current_dedicated == 5 and not made.wire()["enableAutoScale"],
        {"targetDedicatedNodes": 5, "hours": 4},
    ),
    # The test holds the pool first.
    "pool.endhold": Example(scaling_pool, lambda made, _: made.wire().get("autoScaleFormula") == FORMULA),
    "pool.enableautoscale": Example(
        pool,
        lambda made, _: made.wire()["autoScaleFormula"] == FORMULA,
        {"autoScaleFormula": FORMULA, "autoScaleEvaluationInterval": "PT5M"},
    ),
    "pool.disableautoscale": Example(scaling_pool, lambda made, _: not made.wire()["enableAutoScale"]),
    "pool.removenodes": Example(
        pool, lambda made, _: len(made.nodes.all()) == 1, {"nodeList": ["NODE"]}, {"nodeList": " NODE\r\n"}
    ),
    "pool.create": Example(
        nothing,
        lambda azure, name: azure.pools[name].target_dedicated == 1 and azure.pools[name].props["metadata"] == OWNER,
        {
            "id": "NAME",
            "vmSize": "standard_d2s_v3",
            "virtualMachineConfiguration": UBUNTU,
            "targetDedicatedNodes": 1,
            "metadata": OWNER,
        },
        {
            "id": "NAME",
            "vmSize": "standard_d2s_v3",
            "virtualMachineConfiguration.imageReference": UBUNTU_CHOICE,
            "targetDedicatedNodes": "1",
            "json": json.dumps({"metadata": OWNER}),
        },
    ),
    "pool.clone": Example(
        pool,
        lambda made, name: made.account.pools[f"{name}-2"].props["startTask"]["commandLine"] == "echo old",
        {"id": "NAME-2"},
    ),
    "pool.upgradeos": Example(
        pool,
        lambda made, name: made.account.pools[f"{name}-2"].props["virtualMachineConfiguration"] == UBUNTU,
        {"id": "NAME-2", "virtualMachineConfiguration": UBUNTU},
        {"id": "NAME-2", "virtualMachineConfiguration.imageReference": UBUNTU_CHOICE},
    ),
    "pool.edit": Example(
        pool,
        lambda made, _: made.props["startTask"]["commandLine"] == "echo new",
        {"startTask": {"commandLine": "echo new"}},
        {"startTask.commandLine": "echo new"},
    ),
    "pool.replaceproperties": Example(
        pool,
        lambda made, _: made.props["metadata"] == OWNER and not made.props.get("startTask"),
        {"metadata": OWNER},
        {"json": json.dumps({"metadata": OWNER})},
    ),
    "pool.delete": Example(pool, is_gone("pools"), form={"confirmation": "NAME"}),
    "node.reboot": Example(node, was_sent("reboot"), {"nodeRebootOption": "terminate"}),
    "node.reimage": Example(node, was_sent("reimage")),
    "node.drain": Example(node, in_state("offline")),
    "node.undrain": Example(then(node, lambda made: made.set_scheduling(False)), in_state("idle")),
    "node.deallocate": Example(node, in_state("deallocated")),
    "node.start": Example(then(node, lambda made: made.force_state("deallocated")), in_state("idle")),
    "node.remove": Example(node, lambda made, _: made.id not in made.pool.nodes and made.pool.current_dedicated == 1),
    "node.replace": Example(node, lambda made, _: made.id not in made.pool.nodes and made.pool.current_dedicated == 2),
    "node.adduser": Example(node, lambda made, _: "ada" in made.users, {"name": "ada", "password": "Tr0ub4dor&3"}),
    "node.updateuser": Example(
        node_with_user, was_sent("users/ada"), {"password": "n3w"}, {"name": "ada", "password": "n3w"}, "users/ada"
    ),
    "node.deleteuser": Example(
        node_with_user, lambda made, _: not made.users.all(), form={"name": "ada"}, address="users/ada"
    ),
    "node.uploadlogs": Example(
        node,
        was_sent("uploadbatchservicelogs"),
        {"containerUrl": "https://logs.blob.core.windows.net/c?sig=abc", "startTime": "2020-01-01T00:00:00Z"},
    ),
    "node.deletefile": Example(
        then(node, lambda made: made.disk.write("shared/a b.txt", b"x")),
        was_sent("files/shared/a b.txt"),
        form={"path": "shared/a b.txt"},
        address="files/shared/a%20b.txt",
    ),
    "job.create": Example(
        nothing,
        lambda azure, name: azure.jobs[name].props["priority"] == -5,
        {"id": "NAME", "poolInfo": {"poolId": "p"}, "priority": -5},
        {"id": "NAME", "poolInfo.poolId": "p", "priority": "-5"},
    ),
    "job.clone": Example(job, lambda made, name: made.account.jobs[f"{name}-2"].pool.id == name, {"id": "NAME-2"}),
    "job.edit": Example(job, lambda made, _: made.props["priority"] == 7, {"priority": 7}),
    "job.replaceproperties": Example(
        job,
        lambda made, _: made.props["metadata"] == OWNER,
        {"poolInfo": {"poolId": "NAME"}, "metadata": OWNER},
        {"json": json.dumps({"poolInfo": {"poolId": "NAME"}, "metadata": OWNER})},
    ),
    "job.disable": Example(job, in_state("disabled"), {"disableTasks": "wait"}),
    "job.enable": Example(then(job, lambda made: made.disable()), in_state("active")),
    "job.terminate": Example(job, lambda made, _: made.terminate_reason == "Done", {"terminateReason": "Done"}),
    "job.retire": Example(lambda azure, name: azure.add_job(name, ago=90_000), in_state("completed")),
    "job.delete": Example(job, is_gone("jobs"), form={"confirmation": "NAME"}),
    "job.addtaskcollection": Example(
        job,
        lambda made, _: len(made.tasks.all()) == 2,
        {"value": [{"id": "a", "commandLine": "echo a"}, {"id": "b", "commandLine": "echo b"}]},
        {"json": '[{"id": "a", "commandLine": "echo a"}, {"id": "b", "commandLine": "echo b"}]'},
    ),
    "task.add": Example(job, lambda made, _: "t9" in made.tasks, {"id": "t9", "commandLine": "echo hello"}),
    "task.clone": Example(failed_task, lambda made, _: "t9" in made.job.tasks, {"id": "t9"}),
    "task.edit": Example(
        running_task,
        lambda made, _: made.wire()["constraints"]["maxTaskRetryCount"] == 3,
        {"constraints": {"maxTaskRetryCount": 3}},
        {"constraints.maxTaskRetryCount": "3"},
    ),
    "task.rerun": Example(failed_task, lambda made, _: made.history.reactivations == 1),
    "task.terminate": Example(running_task, in_state("completed")),
    "task.delete": Example(failed_task, lambda made, _: not made.job.tasks.all()),
    "task.deletefile": Example(
        then(running_task, lambda made: made.write_file("wd/out/a.txt", b"x")),
        lambda made, _: any("/files/wd/out" in each.path for each in made.job.account.record.writes()),
        form={"path": "wd/out", "recursive": "true"},
        address="files/wd/out/?recursive=true",
    ),
    "schedule.create": Example(
        nothing,
        lambda azure, name: azure.schedules[name].state == "active",
        {"id": "NAME", "schedule": {"recurrenceInterval": "PT1H"}, "jobSpecification": {"poolInfo": {"poolId": "p"}}},
        {"id": "NAME", "schedule.recurrenceInterval": "PT1H", "jobSpecification.poolInfo.poolId": "p"},
    ),
    "schedule.clone": Example(schedule, lambda made, name: f"{name}-2" in made.account.schedules, {"id": "NAME-2"}),
    "schedule.edit": Example(
        schedule,
        lambda made, _: made.props["schedule"]["recurrenceInterval"] == "PT2H",
        {"schedule": {"recurrenceInterval": "PT2H"}},
        {"schedule.recurrenceInterval": "PT2H"},
    ),
    "schedule.replaceproperties": Example(
        schedule,
        lambda made, _: made.props["jobSpecification"]["poolInfo"] == {"poolId": "q"},
        {"schedule": {"recurrenceInterval": "PT2H"}, "jobSpecification": {"poolInfo": {"poolId": "q"}}},
        {"json": '{"schedule": {"recurrenceInterval": "PT2H"}, "jobSpecification": {"poolInfo": {"poolId": "q"}}}'},
    ),
    "schedule.disable": Example(schedule, in_state("disabled")),
    "schedule.enable": Example(then(schedule, lambda made: made.set_enabled(False)), in_state("active")),
    "schedule.terminate": Example(schedule, in_state("completed")),
    "schedule.delete": Example(schedule, is_gone("schedules"), form={"confirmation": "NAME"}),
    "certificate.add": Example(
        nothing,
        lambda azure, name: thumbprint(name) in certificates(azure),
        WHICH | {"data": "AAAA", "certificateFormat": "pfx", "password": "pfx-secret"},
    ),
    "certificate.delete": Example(
        certificate("active"),
        lambda azure, name: thumbprint(name) not in certificates(azure),
        form=WHICH,
        address=CERTIFICATE,
    ),
    "certificate.canceldelete": Example(
        certificate("deletefailed"),
        lambda azure, name: certificates(azure)[thumbprint(name)] == "active",
        form=WHICH,
        address=f"{CERTIFICATE}/canceldelete",
    ),
}


def write_verbs(azure):
    """List the last part of each write's path, such as `resize`."""
    return [write.path.rpartition("/")[2] for write in azure.record.writes()]
