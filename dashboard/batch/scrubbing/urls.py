"""Secrets in a URL: before its host, in its path or in its query, plain or percent-encoded."""

import re

from dashboard.batch.scrubbing.rule import MASKED, NAME, Rule

# An error code, a column or a file: ?code=404, ?code=BlobNotFound, ?key=order_id, ?key=in/a.csv.
_ORDINARY = re.compile(
    r"[A-Za-z]?[\d.-]{1,10}|[A-Za-z]{1,7}|(?:[A-Z][a-z]{2,20}+){2,8}|[a-z]++(?:_[a-z]++)++|[\w/%-]++\.[a-z]{2,7}(?:\.gz)?"
)
# What stands before the secret part of a webhook's address.
_WEBHOOKS = (
    r"hooks\.slack\.com/\w{1,20}+/",
    r"/services/(?=T[A-Z0-9]{8,12}+/B)",  # Slack's, where an error names only the path.
    r"/webhookb2/|outlook\.office(?:365)?\.com/webhook/",
    r"/api/webhooks/\d{1,30}+/",
    r"/bot(?=\d{5,15}+:)",  # Telegram.
    r"hooks\.zapier\.com/hooks/catch/|hc-ping\.com/|events\.pagerduty\.com/integration/",
    r"/(?:web)?hooks?/(?=[\w-]{20})(?=[A-Za-z_-]{0,20}+\d)",
)
# A percent sign, encoded once or twice.
_PERCENT = "%(?:25)?"

SIGN = r"[/@%=]"
RULES = (
    # A password may hold a slash, but what begins as a port or a Windows path is none.
    Rule("@", r"""://[^\s/:]{0,256}+:(?P<secret>[^\s/]{1,1024}|(?!\d*+[/\\])[^\s@"']{1,256})@(?!sha256:)"""),
    # A token as the user. In abfss://name@host and the like, the name is a container's.
    Rule(
        "@",
        r"https?://(?P<secret>[\w.~%+=-]{1,1024}+)(?P<password>:(?:" + MASKED + ")?)?@",
        unless=lambda match, user: len(user) < 20 and (match["password"] or re.fullmatch(r"[A-Za-z][a-z._-]*", user)),
    ),
    Rule("@tcp(", r"(?<![\w.-])[\w.-]{1,64}+:(?P<secret>\S{1,256}?)@tcp\("),  # Go's MySQL driver.
    Rule("jdbc:oracle", r"jdbc:oracle:\w{1,8}+:\w{1,64}+/(?P<secret>\S{1,256})@"),
    Rule(
        "hook /services/t /bot hc-ping pagerduty",
        rf"(?:{'|'.join(_WEBHOOKS)})(?P<secret>[\w@:-][\w@:/-]{{7,}}+)",
    ),
    Rule(
        "code= key= auth= pass= pw= jwt= ticket= assertion= hmac=",
        r"(?i)(?:[?&]|&amp;|\\u0026)(?:(?P<vague>code|key|auth|ticket)|pass|pw|jwt|(?:client_)?assertion|hmac)="
        r"""(?P<secret>[\w.~%+/=!*$@:-]++)""",
        unless=lambda match, secret: match["vague"] and _ORDINARY.fullmatch(secret),
    ),
    Rule(
        "%3d %3a %253d %253a",
        rf"(?i)(?:{NAME}|{_PERCENT}(?:3F|26)(?:code|key|sig))(?:{_PERCENT}3D|%22%3A(?:%20|\+)?%22)"
        rf"(?P<secret>(?:(?!{_PERCENT}(?:26|3B|22))[\w%+/=.~!*-])++)",
    ),
    Rule(
        "%40",
        r"(?i)%3A%2F%2F[\w.-]{0,256}+%3A(?P<secret>(?:(?!%2F|%40)[\w%.~!*+-]){1,256}+)%40",
    ),
)
