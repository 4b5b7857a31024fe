"""What the company runs: its programs and how they fail, the schedules that keep them running, and its pools."""

import math
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dashboard.simulator import catalog
from dashboard.simulator.account import Account
from dashboard.simulator.engines.clients import STORAGE
from dashboard.simulator.formats import DAY, HOUR, MINUTE, Json, iso, pairs
from dashboard.simulator.load import Load
from dashboard.simulator.model.job import Job
from dashboard.simulator.model.outcome import SUCCESS, Outcome
from dashboard.simulator.model.pool import Pool
from dashboard.simulator.model.task import Task

ENCODING_FAILURES = (
    Outcome(1, "[hevc @ 0x55d0c8{n:06x}] Failed to open /mnt/masters/{id}.mov\nConnection reset by peer\n"),
    Outcome(137, "encode.sh: line 14: {n} Killed    ffmpeg -i /mnt/masters/{id}.mov -c:v libx265 -preset slow\n"),
    Outcome(
        3,
        'Traceback (most recent call last):\n  File "/opt/media/package.py", line 88, in request_key\n'
        "    reply.raise_for_status()\nHTTPError: 503 Service Unavailable from the licence server (request {n})\n",
    ),
    Outcome(None, code="BlobDownloadTimedOut", message="Download of one of the specified blobs timed out"),
)
_PASSING_FAULT = Outcome(1, "ERROR {id}: upload interrupted after {n} bytes: connection reset by peer\n")
_RUN_EVERY = 30 * MINUTE


def stable_random(task: Task, purpose: str) -> float:
    """Return a number from 0 to 1 that is always the same for this task and purpose."""
    return zlib.crc32(f"{task.id[::-1]}/{purpose}/{task.job.id}/{task.index**2}".encode()) / 2**32


def personalised(cause: Outcome, task: Task) -> Outcome:
    return replace(cause, stderr=cause.stderr.format(id=task.id, n=int(stable_random(task, "n") * 90_000) + 1000))


def failing(rate: float, *causes: Outcome) -> Callable[[Task], Outcome]:
    """Make an outcome that fails this share of tasks. Earlier causes are the commoner ones."""

    def outcome(task: Task) -> Outcome:
        if (roll := stable_random(task, "fails")) >= rate:
            return SUCCESS
        return personalised(causes[int((roll / rate) ** 1.7 * len(causes))], task)

    return outcome


def program(command: str, unit: str, seconds: float, failure_rate: float = 0.005) -> dict[str, Any]:
    """Make the arguments of `add_tasks` for one of the company's programs."""

    def length(task: Task) -> float:
        return seconds * (0.6 + 0.8 * stable_random(task, "length"))

    def log(task: Task) -> str:
        steps, total = 120, 40 + int(stable_random(task, "size") * 400)
        lines = [
            f"Starting {task.id}: {command}",
            *(f"{step * total} of {steps * total} {unit} ({step / steps:.0%})" for step in range(1, steps)),
            f"Finished {steps * total} {unit}",
        ]
        start, pace = task.started or 0, length(task) / len(lines)
        return "".join(f"{iso(int(start + number * pace))} INFO {line}\n" for number, line in enumerate(lines))

    upload = {
        "filePattern": "../std*.txt",
        "destination": {"container": {"containerUrl": f"{STORAGE}/logs?sv=2024-11-04&sp=w&sig=demo", "path": "tasks"}},
        "uploadOptions": {"uploadCondition": "TaskCompletion"},
    }
    return {
        "seconds": length,
        "stdout": log,
        "outcome": failing(failure_rate, _PASSING_FAULT),
        "rerun": SUCCESS,
        "commandLine": command,
        "environmentSettings": [{"name": "LOG_LEVEL", "value": "info"}],
        "resourceFiles": [
            {"httpUrl": f"{STORAGE}/config/run.yaml?sv=2024-11-04&sp=r&sig=demo", "filePath": "run.yaml"}
        ],
        "outputFiles": [upload],
    }


def keep_busy(
    account: Account, pool: Pool, schedule: str, prefix: str, command: str, unit: str, load: Load, **job: Any
) -> None:
    """Add a schedule whose jobs follow the pool's load. Each is deleted six hours after it ends."""
    slots = len(pool.nodes) * pool.slots
    account.loads[pool.id] = load
    tasks = program(command, unit, load.task_seconds, load.failure_rate)

    def work(run: Job) -> None:
        # Tasks fit well inside the interval, so that a pool with a few broken nodes still misses no run.
        seconds = load.busy_share(account.timeline.now) * slots * (_RUN_EVERY - load.task_seconds) * 0.8
        account.add_tasks(run.id, max(1, math.ceil(seconds / load.task_seconds)), prefix=prefix, **tasks)
        run.when_completed = lambda done: account.timeline.after(6 * HOUR, done.remove)

    specification: Json = {"priority": 100, "metadata": pool.props["metadata"], **job}

    def begin() -> None:
        account.add_schedule(schedule, pool.id, every=_RUN_EVERY, work=work, jobSpecification=specification)

    # Staggered, and timed so that each is in the middle of its second run when the company opens.
    account.timeline.after((15 + len(account.loads)) * MINUTE, begin)


def queue_formula(target: str, least: int, most: int) -> str:
    return (
        "// Follow the queue, and let running tasks finish before a node goes.\n"
        "$samples = $PendingTasks.GetSamplePercent(TimeInterval_Minute * 5);\n"
        "$tasks = $samples < 70 ? max(0, $PendingTasks.GetSample(1)) : avg($PendingTasks.GetSample(10));\n"
        f"{target} = max({least}, min(ceil($tasks / $TaskSlotsPerNode), {most}));\n"
        "$NodeDeallocationOption = taskcompletion;"
    )


def standard_pool(
    account: Account,
    id: str,
    title: str,
    team: str,
    vm_size: str,
    *,
    image: catalog.Image = catalog.UBUNTU,
    package: str | None = None,
    **more: Any,
) -> Pool:
    windows = image is catalog.WINDOWS
    group = f"/subscriptions/{account.subscription}/resourceGroups/{account.resource_group}"
    vault = {
        "name": "keyvault",
        "publisher": "Microsoft.Azure.KeyVault",
        "type": "KeyVaultForWindows" if windows else "KeyVaultForLinux",
        "typeHandlerVersion": "3.0",
        "autoUpgradeMinorVersion": True,
    }
    machine = {
        "nodePlacementConfiguration": {"policy": "Regional"},
        "osDisk": {"caching": "ReadWrite", "diskSizeGB": 128, "managedDisk": {"storageAccountType": "premium_lrs"}},
        "extensions": [vault],
    }
    # As Azure returns it: without its key. Only Linux mounts a blob container.
    blobs = {"accountName": "larkspurdata", "containerName": team, "relativeMountPath": team}
    props: Json = {
        "displayName": title,
        "virtualMachineConfiguration": image.configuration() | machine,
        "startTask": {
            "commandLine": "cmd /c setup.cmd" if windows else "/bin/bash -c './setup.sh --install-deps'",
            "resourceFiles": [{"storageContainerUrl": f"{STORAGE}/setup-{team}?sv=2024-11-04&sp=rl&sig=demo"}],
            "environmentSettings": [{"name": "TEAM", "value": team}],
            "userIdentity": {"autoUser": {"scope": "pool", "elevationLevel": "admin"}},
            "maxTaskRetryCount": 1,
        },
        "networkConfiguration": {
            "subnetId": f"{group}/providers/Microsoft.Network/virtualNetworks/{account.name}-vnet/subnets/batch",
            "dynamicVNetAssignmentScope": "none",
            "publicIPAddressConfiguration": {"provision": "batchmanaged"},
            "enableAcceleratedNetworking": True,
        },
        **({} if windows else {"mountConfiguration": [{"azureBlobFileSystemConfiguration": blobs}]}),
        "userAccounts": [{"name": "support", "password": "demo", "elevationLevel": "admin"}],
        "upgradePolicy": {
            "mode": "automatic",
            "automaticOSUpgradePolicy": {"enableAutomaticOSUpgrade": True, "osRollingUpgradeDeferral": True},
            "rollingUpgradePolicy": {"maxBatchInstancePercent": 20, "pauseTimeBetweenBatches": "PT5M"},
        },
        "metadata": pairs({"team": team, "environment": account.name}),
    }
    if package:
        version = account.applications[package]["versions"][-1]
        props["applicationPackageReferences"] = [{"applicationId": package, "version": version}]
    if "autoScaleFormula" in more:
        props["autoScaleEvaluationInterval"] = "PT5M"
    pool = account.add_pool(id, vm_size=vm_size, ago=account.random.uniform(9, 60) * DAY, **props | more)
    for node in pool.nodes.all():
        node.disk.write("shared/node-setup.log", f"Mounted the {team} share\nInstalled dependencies\n")
        node.disk.write("shared/reference data/index.bin", bytes(range(256)), size=48 << 20)
    return pool
