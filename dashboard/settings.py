import os
from pathlib import Path
from urllib.parse import urlsplit

from dashboard import environment

DATA_DIR = environment.data_folder()
PUBLIC_URL = environment.public_url()
REDIS_URL = environment.redis_url()
HEARTBEAT_URL = environment.heartbeat_url()
READ_ONLY = environment.flag("BATCHDECK_READ_ONLY")
CALLS_PER_MINUTE = environment.number("BATCHDECK_CALLS_PER_MINUTE", 600, least=20)
KEEP_TASKS_DAYS = environment.number("BATCHDECK_KEEP_TASKS_DAYS", 30, least=1, most=36_500)
KEEP_EVIDENCE_DAYS = environment.number("BATCHDECK_KEEP_EVIDENCE_DAYS", 30, least=1, most=36_500)
KEEP_EVENTS_DAYS = environment.number("BATCHDECK_KEEP_EVENTS_DAYS", 400, least=1, most=36_500)
SECRET_KEY, *SECRET_KEY_FALLBACKS = environment.secret_keys(DATA_DIR)
DATABASES = {"default": environment.database(DATA_DIR)}

# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

INSTALLED_APPS = [
    "dashboard.cli",
    "dashboard.web",
    "dashboard.upkeep",
    "dashboard.alerts",
    "dashboard.status",
    "dashboard.triage",
    "dashboard.workloads",
    "dashboard.history",
    "dashboard.analytics",
    "dashboard.bulk",
    "dashboard.actions",
    "dashboard.quotas",
    "dashboard.mirror",
    "dashboard.access",
    "dashboard.accounts",
    "dashboard.audit",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "drf_spectacular",
    "rest_framework",
]

MIDDLEWARE = [
    "dashboard.web.middleware.limits.RequestLimitsMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "dashboard.web.middleware.resubmission.replay_answers",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "dashboard.web.middleware.session.audit_refusals",
    "dashboard.web.middleware.session.SignInRequiredMiddleware",
    # After the sign-in check, since this reads the body: a stranger's upload is never read.
    "django.middleware.csrf.CsrfViewMiddleware",
    "dashboard.web.middleware.resubmission.ClaimSubmissionMiddleware",
    "dashboard.web.middleware.session.readers_time_zone",
]

ROOT_URLCONF = "dashboard.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["django.templatetags.static", "dashboard.web.templatetags.ui"],
        },
    }
]
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 300

# In each process's memory, not in Redis: pages must answer while it is down, and the files that are read hold secrets.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
        "KEY_FUNCTION": "dashboard.base.clock.cache_key",
        "OPTIONS": {"MAX_ENTRIES": 1000},
    }
}

AUTH_USER_MODEL = "access.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "home"
ACCOUNT_ADAPTER = "dashboard.web.views.settings.sign_in.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
# Tries are counted in the database instead, where every web process sees them: see access/attempts.py.
ACCOUNT_RATE_LIMITS = False
SESSION_COOKIE_AGE = environment.number("BATCHDECK_SESSION_HOURS", 24, least=1, most=8760) * 3600

OIDC = environment.oidc_provider()
PASSWORD_SIGN_IN = environment.password_sign_in(OIDC)
SOCIALACCOUNT_ADAPTER = "dashboard.web.views.settings.single_sign_on.SocialAccountAdapter"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [OIDC.allauth_app] if OIDC else []}}
# A link, since the content security policy lets no form lead to another site.
SOCIALACCOUNT_LOGIN_ON_GET = True

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.text("BATCHDECK_HOSTS").replace(",", " ").split()]
if PUBLIC_URL:
    _host = urlsplit(PUBLIC_URL).hostname or ""
    ALLOWED_HOSTS.append(f"[{_host}]" if ":" in _host else _host)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
CSRF_FAILURE_VIEW = "dashboard.web.views.errors.form_not_trusted"

# Batchdeck itself speaks only HTTP, so an https address means that a proxy stands in front.
BEHIND_HTTPS = PUBLIC_URL.startswith("https://")
PROXIES = environment.number("BATCHDECK_PROXIES", int(BEHIND_HTTPS), least=0, most=10)
if BEHIND_HTTPS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # These ask for HSTS on subdomains, and for preloading. Other hosts are not ours to decide for.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

REQUESTS_PER_SECOND = environment.number("BATCHDECK_REQUESTS_PER_SECOND", 300, least=1)
# web/middleware/limits.py holds each route to its own size, before the body is read.
DATA_UPLOAD_MAX_MEMORY_SIZE = None
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000
DATA_UPLOAD_MAX_NUMBER_FILES = 5

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "dashboard.api.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["dashboard.api.wire.JsonParser"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "dashboard.api.wire.JsonNegotiation",
    "DEFAULT_RENDERER_CLASSES": ["dashboard.api.wire.JsonRenderer"],
    "DEFAULT_SCHEMA_CLASS": "dashboard.api.schema.AutoSchema",
    "DEFAULT_FILTER_BACKENDS": ["dashboard.api.filters.FilterSetBackend"],
    "DEFAULT_PAGINATION_CLASS": "dashboard.api.pagination.KeysetPagination",
    "EXCEPTION_HANDLER": "dashboard.api.errors.answer_error",
    # Times go to the renderer as they are, in UTC, whatever the reader's zone.
    "DATETIME_FORMAT": None,
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Batchdeck API",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "PREPROCESSING_HOOKS": ["dashboard.api.schema.keep_parentheses"],
    "POSTPROCESSING_HOOKS": [],
}

_LOG_FORMAT = environment.choice("BATCHDECK_LOG_FORMAT", ("json", "text"), "text" if os.isatty(2) else "json")
_LOG_LEVEL = environment.choice(
    "BATCHDECK_LOG_LEVEL", ("debug", "info", "warning", "error"), "info" if PUBLIC_URL else "warning"
)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "dashboard.logs.JsonFormatter"}, "text": {"()": "dashboard.logs.TextFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _LOG_FORMAT}},
    # Libraries stay at this level whatever is asked: below it they log URLs and headers.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "dashboard": {"level": _LOG_LEVEL.upper()}},
}

environment.refuse_misspellings()
