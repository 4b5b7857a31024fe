"""Secrets that are known by their form alone."""

from dashboard.batch.scrubbing.rule import Rule

# A hint, and the form of the tokens that hold it.
_TOKENS = {
    "eyj": r"eyJ[\w-]{5,}+\.[\w-]++\.[\w-]*+",  # A JSON web token.
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_": r"gh[pousr]_[A-Za-z0-9]{20,}+|github_pat_\w{20,}+",
    "glpat- dckr_pat_ pypi-age": r"(?:glpat-|dckr_pat_|pypi-AgE)[\w-]{20,}+",
    "xox": r"xox[abeprs]-\d[\w-]{10,}+",  # Slack.
    "akia asia": r"A[KS]IA[A-Z0-9]{16}\b",  # AWS.
    "aiza ya29.": r"AIza[\w-]{35}|ya29\.[\w.-]{20,}+",  # Google.
    "dapi": r"dapi[0-9a-f]{32}(?:-\d)?",  # Databricks.
    "hf_ npm_": r"(?:hf|npm)_[A-Za-z0-9]{30,}+",
    "sk- k_live_": r"sk-(?:(?:proj|ant)-[\w-]{20,}+|[A-Za-z0-9]{32,}+)|[sr]k_live_\w{16,}+",
    "sg.": r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid.
    # Azure's newer keys carry a mark at a fixed place.
    "jqqj99": r"[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{18,30}+={0,2}",
    "azfu +acr +asb +aeh azca": r"[\w+/-]{33,44}?(?:AzFu|\+ACR|\+ASb|\+AEh|AzCa)[\w+/-]{5,6}+(?![\w+/-])={0,2}",
}

SIGN = r"[\w+/~.-]{15}|-----"
RULES = (
    Rule(
        "private",
        r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{1,50}-----|\Z))",
    ),
    # The tail of a log can start inside a key.
    Rule(
        "private",
        r"(?m)^(?P<secret>(?:[A-Za-z0-9+/=]++\r?\n)++(?P<end>-----END [A-Z ]{0,30}PRIVATE KEY-----)?)",
        unless=lambda match, secret: not match["end"],
    ),
    # A storage or Batch account's key.
    Rule("==", r"(?<![A-Za-z0-9+/])(?P<secret>[A-Za-z0-9+/]{86}==)"),
    # An Entra ID client secret.
    Rule("q~", r"(?P<secret>[\w~.-]{3}\dQ~[\w~.-]{31,34})"),
    *(Rule(hints, rf"(?<![\w-])(?P<secret>{form})") for hints, form in _TOKENS.items()),
)
