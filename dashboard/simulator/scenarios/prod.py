"""The company's production account."""

from dashboard.simulator import catalog
from dashboard.simulator.account import Account
from dashboard.simulator.engines import DataFactory, activities
from dashboard.simulator.formats import DAY, HOUR, MINUTE, Json
from dashboard.simulator.load import Load
from dashboard.simulator.model.base import AccountQuotas
from dashboard.simulator.model.outcome import SUCCESS, Outcome
from dashboard.simulator.scenarios.nightly import add_daily_runs
from dashboard.simulator.scenarios.workloads import (
    ENCODING_FAILURES,
    failing,
    keep_busy,
    program,
    queue_formula,
    standard_pool,
)

_GPU = catalog.vm_size("Standard_NC4as_T4_v3")


def build(account: Account) -> None:
    account.quotas = AccountQuotas(2000, 600, {_GPU.family: 48}, pools=40, jobs=100)
    account.add_application("blender", ["4.2.3", "4.5.1"], displayName="Blender")
    account.add_application("ffmpeg", ["6.1", "7.1"], displayName="FFmpeg")
    account.add_application("risk-engine", ["12.4.0", "12.5.2"], displayName="Risk engine")
    for part in (_rendering, _ingest, _transcoding, _risk, _thumbnails, _reporting, _data_factory, add_daily_runs):
        part(account)


def _rendering(account: Account) -> None:
    """Add an idle pool that holds the whole GPU quota. Shrink it, resize the other again, and the waiting jobs run."""
    common: Json = {"image": catalog.UBUNTU_HPC, "package": "blender"}
    standard_pool(account, "render-preview", "Preview renders", "studio", _GPU.name, dedicated=12, **common)
    final = standard_pool(account, "render-final", "Final renders", "studio", _GPU.name, dedicated=0, **common)
    account.loads["render-preview"] = Load("Left running after a review, and unused since", 0, 0)
    account.loads["render-final"] = Load("Renders overnight, when it has nodes", 0, 0.9, 2, 0.3, 420, scales=True)
    final.fail_resize("AccountVMSeriesCoreQuotaReached", dedicated=12, ago=40 * MINUTE, VMSeries=_GPU.family)
    frames = program("blender -b scene.blend -E CYCLES -f $AZ_BATCH_TASK_ID", "samples", 420)
    for number, (shot, count) in enumerate((("0410", 240), ("0420", 180), ("0455", 96), ("0470", 312))):
        job = account.add_job(f"spring-campaign-shot-{shot}", final.id, onAllTasksComplete="terminatejob", ago=HOUR)
        account.add_tasks(job.id, count, prefix="frame-", ago=(38 - 6 * number) * MINUTE, **frames)


def _ingest(account: Account) -> None:
    """Add a pool in which three nodes met a passing fault in their start task. A reboot cures them."""
    pool = standard_pool(account, "etl-ingest", "Order and event ingest", "data", "Standard_D8s_v5", dedicated=40)
    load = Load("Follows shop traffic: busiest in the evening, never quiet", 0.55, 0.9, 19, 1.0, 240, 0.005)
    keep_busy(account, pool, "ingest-orders", "partition-", "python3 -m ingest.load --source orders", "rows", load)
    stderr = (
        "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process {} (unattended-upgr)\n"
        "E: Unable to acquire the dpkg frontend lock (/var/lib/dpkg/lock-frontend), is another process using it?\n"
    )
    for number, node in enumerate(pool.nodes.all()[5::13]):
        node.fail_start_task(100, stderr.format(1412 + 37 * number), ago=2 * HOUR + number * 40)


def _transcoding(account: Account) -> None:
    """Add a large job that fails in four ways, all of which pass on a rerun, and two nodes with full disks."""
    machine: Json = {"dedicated": 48, "slots": 2, "package": "ffmpeg"}
    pool = standard_pool(account, "transcode", "Video transcoding", "media", "Standard_F8s_v2", **machine)
    load = Load("Uploads peak in the afternoon; back-catalogue work fills the rest", 0.3, 0.6, 15, 0.8, 300, 0.005)
    command = "./encode.sh --profile web"
    keep_busy(account, pool, "encode-uploads", "clip-", command, "frames", load, maxParallelTasks=70)
    for number, node in enumerate(pool.nodes.all()[11::20]):
        node.make_unusable("DiskFull", ago=(25 + 50 * number) * MINUTE, Message="The VM disk is full")
    job = account.add_job("catalogue-4k-reencode", pool.id, displayName="Re-encode the catalogue in 4K", ago=5 * HOUR)
    encode = program("./encode.sh --profile uhd", "frames", 300)
    encode["outcome"] = failing(0.3, *ENCODING_FAILURES)
    account.add_tasks(job.id, 900, prefix="title-", state="completed", over=4 * HOUR, **encode)
    account.add_tasks(job.id, 3600, prefix="title-", ago=4.5 * HOUR, **encode)


def _risk(account: Account) -> None:
    """Add a Windows pool in which one node fails every task. Drain it, and rerun what it failed."""
    machine: Json = {"image": catalog.WINDOWS, "package": "risk-engine", "dedicated": 24}
    pool = standard_pool(account, "risk-grid", "Intraday risk", "finance", "Standard_E8ds_v5", **machine)
    load = Load("Trading hours on weekdays, with a floor for overnight runs", 0.6, 0.95, 13, 0.9, 180, 0.002)
    preparation = {"id": "load-market-data", "commandLine": "cmd /c fetch-market-data.cmd"}
    command = "cmd /c RiskEngine.exe /scenario %AZ_BATCH_TASK_ID%"
    keep_busy(account, pool, "intraday-var", "scenario-", command, "paths", load, jobPreparationTask=preparation)
    stderr = "RiskEngine.exe: the code execution cannot proceed because pricing64.dll was not found.\n"
    pool.nodes.all()[7].fail_tasks(-1073741515, stderr, seconds=45)


def _thumbnails(account: Account) -> None:
    scaling: Json = {"dedicated": 16, "slots": 2, "autoScaleFormula": queue_formula("$TargetDedicatedNodes", 6, 20)}
    pool = standard_pool(account, "thumbnails", "Image resizing", "media", "Standard_D4s_v5", **scaling)
    load = Load("Scales with uploads through the day", 0.3, 0.7, 15, 0.7, 150, 0.002, scales=True)
    keep_busy(account, pool, "resize-images", "batch-", "python3 -m thumbs.make --sizes all", "images", load)


def _reporting(account: Account) -> None:
    """Add a failed extract that blocks its dependants until it is rerun, and an exporter that never closes its jobs."""
    pool = standard_pool(account, "reporting", "Finance reports", "finance", "Standard_D4s_v5", dedicated=6, slots=2)
    load = Load("Dashboards refresh all day, most in the morning", 0.3, 0.7, 8, 0.6, 200, 0.002)
    keep_busy(account, pool, "refresh-dashboards", "view-", "python3 -m reports.refresh", "rows", load)
    report = program("python3 -m reports.close --period last-month", "ledger lines", 90, 0)
    job = account.add_job("month-end-close", pool.id, displayName="Month-end close", priority=200, ago=2 * HOUR)
    extracts = ["extract-sales", "extract-payroll", "extract-ledger"]
    locked = Outcome(1, "psycopg.errors.LockNotAvailable: canceling statement due to lock timeout on ledger_entries\n")
    account.add_tasks(job.id, ids=extracts[:2], state="completed", ago=HOUR, **report)
    blocked: Json = report | {"outcome": locked}
    account.add_tasks(job.id, ids=extracts[2:], state="completed", ago=HOUR, **blocked)
    account.add_tasks(job.id, 24, prefix="region-", dependsOn={"taskIds": extracts}, ago=1.5 * HOUR, **report)
    export = program("python3 -m reports.export --format parquet", "rows", 120, 0)
    for number in range(14):
        ago = (2 + number / 2) * DAY
        job = account.add_job(f"partner-export-{8841 - 17 * number}", pool.id, ago=ago + 10 * MINUTE)
        account.add_tasks(job.id, 3, prefix="part-", state="completed", ago=ago, over=MINUTE, **export)


def _data_factory(account: Account) -> None:
    """Add Data Factory's healthy, everlasting job, with two days of activity runs behind it."""
    pool = standard_pool(account, "data-factory", "Data Factory activities", "data", "Standard_D4s_v5", dedicated=2)
    account.loads[pool.id] = Load("Short polls all day, and a long load each night", 0.05, 0.5, 3, 1.0, 300, 0)
    job = account.add_job(f"adfv2-{pool.id}", pool.id, ago=8 * DAY)
    run = DataFactory(account, activities(14), pool=pool)
    for step in activities(2, seed=1):
        ago = 2 * DAY - step.delay - step.seconds
        account.add_tasks(job.id, state="completed", seconds=step.seconds, ago=ago, **run.describe(step, SUCCESS))
