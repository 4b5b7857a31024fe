import io
import json
import logging
import ssl
from contextlib import contextmanager
from datetime import timedelta
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from apprise.plugins import pagerduty
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.alerts.deliver import channels_due, send_next
from dashboard.alerts.models import Channel
from dashboard.alerts.plan import plan_alerts
from dashboard.mirror.ownership import assign_written
from dashboard.triage.models import Incident
from tests.batch.stub import Stub
from tests.services import free_port


class Hook(Stub):
    @property
    def received(self):
        return [json.loads(seen.body) for seen in self.seen]

    @property
    def events(self):
        return [each["event"] for each in self.received]

    def at(self, channel):
        """What one of the channels that `route` made has received."""
        return [json.loads(seen.body) for seen in self.seen if seen.path == f"/{channel}"]

    def said(self, channel):
        return [f"{each['event']} {each['subject']}" for each in self.at(channel)]


class Mailbox:
    def __init__(self):
        self.received, self.answer, self.port = [], "250 OK", free_port()
        self.url = f"mailto://127.0.0.1:{self.port}?from=deck@example.com&to=ops@example.com"

    async def handle_DATA(self, server, session, envelope):
        if self.answer.startswith("250"):
            self.received.append(message_from_bytes(envelope.content, policy=policy.default))
        return self.answer


@pytest.fixture
def hook():
    with Hook() as server:
        yield server


@contextmanager
def mail_server(**options):
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=box.port, server_hostname="localhost", **options)
    server.start()
    try:
        yield box
    finally:
        server.stop()


@pytest.fixture
def mailbox():
    with mail_server() as box:
        yield box


@pytest.fixture
def tls():
    """A server's context, and the file of the authority that a client must trust."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with authority.cert_pem.tempfile() as trusted:
        yield context, trusted


@pytest.fixture
def log(caplog):
    """All that reaches the product's log, at its most talkative. `caplog` also hears loggers that do not."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


@pytest.fixture
def add_channel(pages_as):
    """Through the form, as an admin would."""
    admin = pages_as("admin")

    def add(url, name="On-call", **fields):
        usual = {"name": name, "url": url, "least_severity": "warning", "all_accounts": "on", "remind_minutes": 60}
        assert admin.post("/settings/alerts/add/", usual | fields).status_code == 302
        return Channel.objects.get(name=name)

    return add


@pytest.fixture
def route(hook, api_as):
    """Adds a channel through the API. It posts to its name at the hook."""
    api = api_as("admin")

    def add(name, **given):
        reply = api.post("/api/v1/settings/alerts/", {"name": name, "url": f"{hook.url}/{name}", **given})
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    return add


@pytest.fixture
def own(db):
    """Puts `pools/NAME` and `jobs/NAME@POOL` in the mirror, with their owners."""

    def add(*subjects):
        account, now = Account.objects.get_or_create(name="prod")[0], timezone.now()
        for subject in subjects:
            collection, _, rest = subject.partition("/")
            name, _, pool = rest.partition("@")
            columns = {"pool_key": pool, "unsettled": True} if collection == "jobs" else {}
            row = getattr(account, collection).create(name=name, key=name, state="active", changed_at=now, **columns)
            assign_written(account, [row])

    return add


@pytest.fixture
def incident(db):
    def open_one(subject="pools/p1", account="prod", **columns):
        usual = {"rule": "resize-failed", "severity": "critical", "summary": "The pool cannot grow."}
        owner, _ = Account.objects.get_or_create(name=account)
        return owner.incidents.create(subject=subject, **usual | columns)

    return open_one


@pytest.fixture
def pager(hook, add_channel, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", hook.url)
    return add_channel("pagerduty://routingkey@apikey")


@pytest.fixture
def later(time_machine):
    """Lets time pass, then plays the worker."""
    time_machine.move_to(timezone.now(), tick=False)

    def move(minutes=0, seconds=0):
        time_machine.shift(timedelta(minutes=minutes, seconds=seconds))
        run_alerts()

    return move


def change(incident, **columns):
    Incident.objects.filter(pk=incident.pk).update(**columns)


def resolve(incident):
    change(incident, resolved_at=timezone.now())


def run_alerts():
    """Plays the worker until nothing is due."""
    plan_alerts()
    while due := channels_due():
        send_next(due[0])
