"""Alert channels and maintenance windows."""

import math

from django.conf import settings

from dashboard.access.roles import Access
from dashboard.actions.parameters import Values
from dashboard.alerts.channels import channel_values, delete_channel, save_channel
from dashboard.alerts.choices import ChannelChoicesSerializer, WindowChoicesSerializer
from dashboard.alerts.models import Channel, Window
from dashboard.alerts.windows import delete_window, save_window, window_values
from dashboard.configuration.kind import Kind, Secret
from dashboard.configuration.kinds.accounts import ACCOUNTS
from dashboard.configuration.kinds.teams import TEAMS
from dashboard.configuration.kinds.workloads import WORKLOADS
from dashboard.workloads.serializers import IsoDuration

_URL = Secret("url", "encrypted_url", "BATCHDECK_CHANNEL_{}_URL")
# Where `batchdeck serve` listens unless it is told.
_DEFAULT_ORIGIN = "http://127.0.0.1:8000"


def _describe_channel(channel: Channel) -> Values:
    values = channel_values(channel)
    # These follow from the lists, unless all that a list named has been deleted.
    lost = {"all_accounts": not (channel.all_accounts or values["accounts"]), "all_teams": channel.is_orphaned}
    return values | {name: False if is_lost else None for name, is_lost in lost.items()}


def _save_channel(access: Access, values: Values, channel: Channel | None) -> Channel:
    if values["url"] == _URL.read(channel):
        values = values | {"url": ""}
    latest = Channel.objects.exclude(origin="").order_by("pk").last()
    origin = "" if channel else latest.origin if latest else _DEFAULT_ORIGIN
    return save_channel(values, channel, actor=access.name, origin=origin, may_get_nothing=True)


def _channel_caveats(channel: Channel) -> list[str]:
    caveats = {
        "It gets no alerts: it is for no account.": not (channel.all_accounts or channel.accounts.all()),
        "It gets no alerts: it is for no team or workload.": channel.is_orphaned,
        f"Links in its alerts lead to {channel.origin}, unless the workers have BATCHDECK_URL.": (
            channel.origin == _DEFAULT_ORIGIN and not settings.PUBLIC_URL
        ),
    }
    return [caveat for caveat, holds in caveats.items() if holds]


CHANNELS = Kind(
    "channels",
    "channel",
    ChannelChoicesSerializer,
    rows=Channel.objects.with_routing,
    describe=_describe_channel,
    save=_save_channel,
    delete=lambda access, channel: delete_channel(channel, actor=access.name),
    references={"accounts": ACCOUNTS, "teams": TEAMS, "workloads": WORKLOADS},
    secret=_URL,
    caveats=_channel_caveats,
    losses=lambda channel: ["With it go its URL and its messages, even those that are still to be sent."],
)


def _describe_window(window: Window) -> Values:
    start = window.starts_at and window.starts_at.astimezone(window.zone).isoformat()
    return window_values(window) | {"starts_at": start, "duration": IsoDuration().to_representation(window.duration)}


WINDOWS = Kind(
    "windows",
    "window",
    WindowChoicesSerializer,
    rows=lambda: Window.objects.select_related("account", "team"),
    describe=_describe_window,
    save=lambda access, values, window: save_window(access, values, window, may_be_over=True),
    delete=delete_window,
    identity={"name": str.lower, "account": str.lower, "team": str.lower},
    references={"account": ACCOUNTS, "team": TEAMS},
    # Those that are over come first, while there is still room under the limit on the others.
    order=lambda values: values["starts_at"].timestamp() if values["starts_at"] else math.inf,
    caveats=lambda window: ["It is already over, so it silences nothing."] * (window.state == "over"),
    losses=lambda window: ["It is open, so what is still wrong alerts at once."] * (window.state == "open"),
)
