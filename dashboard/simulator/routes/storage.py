"""Just enough of Blob Storage to serve the logs that Nextflow's tasks upload. It checks no signature."""

import re

from dashboard.simulator.formats import http_date
from dashboard.simulator.model.files import output_of
from dashboard.simulator.service.messages import Request, Response

_LOG = re.compile(r"/work/(\w\w)/(\w+)/\.command\.(log|err)\Z")


def get_blob(request: Request) -> Response:
    named = _LOG.search(request.exchange.path)
    tasks = (job.tasks.get(f"nf-{named[1]}{named[2]}") for job in request.account.jobs.all()) if named else ()
    task = next(filter(None, tasks), None)
    if not (named and task and task.outcome and task.ended):
        return Response(404, headers={"x-ms-error-code": "BlobNotFound"})
    content = ("".join(output_of(task)) if named[3] == "log" else task.outcome.stdout).encode()
    headers = {"Last-Modified": http_date(task.ended)}
    if part := re.fullmatch(r"bytes=(\d{1,18})-(\d{1,18})", request.headers.get("range", "")):
        return Response(206, content[int(part[1]) : int(part[2]) + 1], headers)
    return Response(200, content, headers)
