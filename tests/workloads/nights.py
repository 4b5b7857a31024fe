"""A client that submits a nightly run of three steps, each once the one before has ended."""

import random
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from dashboard.access.models import Role
from dashboard.access.people import add_user
from dashboard.access.roles import Access
from dashboard.simulator.formats import MINUTE
from dashboard.workloads.manage import save_workload

LONDON = ZoneInfo("Europe/London")
STEPS = (("extract", 4, 240), ("simulate", 24, 420), ("report", 1, 300))


def submit_run(azure, seed, *, slower=1.0, pool="p1"):
    """Its tasks, their number and the pauses between its steps vary as they would from night to night."""
    chance, day = random.Random(seed), f"{datetime.fromtimestamp(azure.timeline.now, UTC):%Y%m%d}"
    tonight, jobs = chance.lognormvariate(0, 0.08), []

    def submit(number):
        name, tasks, seconds = STEPS[number]
        seconds *= tonight * (slower if name == "simulate" else 1)
        lengths = [seconds * chance.lognormvariate(0, 0.2) for _ in range(round(tasks * chance.uniform(0.9, 1.1)))]
        jobs.append(job := azure.add_job(f"nightly-{name}-{day}", pool))
        azure.add_tasks(job.id, len(lengths), seconds=lambda task: lengths[task.index])
        job.props["onAllTasksComplete"] = "terminatejob"
        if STEPS[number + 1 :]:
            job.when_completed = lambda done: azure.timeline.after(chance.uniform(20, 400), lambda: submit(number + 1))

    submit(0)
    return jobs


def watch_nights(watch, nights, look_after):
    """Submits a run at 01:30 in London each night, a little late, and looks at these minutes after it is due.

    Yields at each look.
    """
    chance, today = random.Random(1), datetime.now(LONDON).replace(hour=1, minute=30, second=0, microsecond=0)
    watch.azure.add_pool("p1", 4)
    terms = {"schedule": "30 1 * * *", "time_zone": LONDON.key, "start_within": timedelta(minutes=20)}
    admin = Access(add_user("admin", None, Role.ADMIN, actor="test"))
    for night in range(1, nights + 1):
        # On the night without a 01:30, cron runs it as the clocks go forward.
        due = today + timedelta(days=night)
        due = due.replace(minute=0).timestamp() if due != due.astimezone(UTC).astimezone(LONDON) else due.timestamp()
        with watch.azure.timeline.moment():
            watch.azure.timeline.after(
                due - time.time() + chance.uniform(0, 300), partial(submit_run, watch.azure, night)
            )
        for minutes in look_after(chance):
            watch.run(1, every=due + minutes * MINUTE - time.time())
            if not watch.account.workloads.exists() and watch.account.jobs.exists():
                values = {"account": "prod", "name": "nightly", "jobs": ["nightly-*"], **terms}
                save_workload(admin, values | {"finish_within": timedelta(minutes=100)})
            yield
