"""Schemathesis makes requests from our own schema, valid and not. None may end in a 500.

It is seeded and short. FUZZ_EXAMPLES=100 makes it dig deeper. It runs on PostgreSQL, which refuses more than SQLite.
"""

import json
import os
import socket
from urllib.parse import quote

import pytest
import schemathesis
from django.db import transaction
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from dashboard.actions.models import Operation

pytestmark = pytest.mark.postgres_only

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))


@pytest.fixture
def ids(azure, sync, api_as):
    """Things that exist, by the name of their route parameter. Made-up ids would get no further than a 404."""
    azure.clock.freeze()
    pool = azure.add_pool("p1", dedicated=2, ago=600)
    azure.add_job("j1", pool="p1", ago=600)
    azure.add_tasks("j1", 2, state="completed", exit_code=1, ago=60)
    azure.add_schedule("s1", pool="p1")
    sync()
    api_as("admin").post("/api/v1/accounts/prod/jobs/j1/addtaskcollection/", [{"id": "a", "commandLine": "true"}])
    found = {"account": "prod", "pool": "p1", "job": "j1", "task": "t0", "schedule": "s1"}
    return found | {"node": pool.nodes.all()[0].id, "operation": Operation.objects.get().pk}


@pytest.fixture
def only_loopback(monkeypatch):
    """No generated text may ever become a host that is called."""
    look_up = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost"), f"A request made Batchdeck look for {host!r}."
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    # Adding an account would try its endpoint, and its way of signing in.
    monkeypatch.setattr("dashboard.accounts.forms.connection_problem", lambda account: None)


def test_no_request_ends_in_a_server_error(ids, only_loopback, api_as):
    client = api_as("admin")
    client.raise_request_exception = False
    schema = schemathesis.openapi.from_dict(
        client.get("/api/v1/schema/?format=json", HTTP_ACCEPT="application/json").json()
    )
    operations = [result.ok() for result in schema.get_all_operations()]
    statuses, failures = set(), {}

    def send(case, real_ids):
        named = {name: quote(str(value), safe="") for name, value in (case.path_parameters or {}).items()}
        request = case.as_transport_kwargs(base_url="http://localhost")
        body = json.dumps(request["json"]) if "json" in request else ""
        query = {name: value for name, value in (request["params"] or {}).items() if value is not None}
        headers = {name: str(value) for name, value in (case.headers or {}).items() if name.lower() != "authorization"}
        # Each request is undone, so that one which revokes a token does not lock the rest out.
        with transaction.atomic():
            path = case.path.format(**named | (ids if real_ids else {"account": "prod"}))
            answer = client.generic(case.method, path, body, "application/json", headers=headers, query_params=query)
            transaction.set_rollback(True)
        statuses.add(answer.status_code)
        if answer.status_code >= 500:
            failures[f"{case.method} {case.path}"] = f"{path} {query} {body[:300]} {answer.exc_info}"

    for operation in operations:
        for mode in GenerationMode:
            cases = operation.as_strategy(generation_mode=mode)

            @settings(max_examples=EXAMPLES, phases=[Phase.generate])
            @given(cases, st.sampled_from([True, True, True, False]))
            def fuzz(case, real_ids):
                send(case, real_ids)

            fuzz()

    assert failures == {}
    assert statuses >= {200, 202, 400, 404, 409}
