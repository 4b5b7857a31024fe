"""The form that adds an account or replaces its credentials, for the page, the command and the environment."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.utils import timezone

from dashboard.accounts.connect import CALL_FAILURES, signer
from dashboard.accounts.models import Account, Auth, EnvironmentKey
from dashboard.audit.trail import record
from dashboard.base.crypto import encrypt
from dashboard.base.sql import serialized
from dashboard.batch import CLOUDS, DEFAULT_API_VERSION, BatchClient, BatchError, cloud_of, normalize_url

NEEDED = {Auth.SHARED_KEY: ["secret"], Auth.SERVICE_PRINCIPAL: ["tenant_id", "client_id", "secret"]}


def name_in(url: str) -> str:
    """Return the account's name in Azure, which a real account's URL starts with."""
    first, _, rest = (urlsplit(url).hostname or "").partition(".")
    return first if ".batch." in f".{rest}" else ""


def defaults_for(name: str, url: str) -> dict[str, str]:
    """Return what an account's optional fields are when they are left empty."""
    return {"azure_name": name_in(url) or name, "cloud": cloud_of(url), "api_version": DEFAULT_API_VERSION}


class AccountForm(forms.ModelForm):  # type: ignore[type-arg]
    name = forms.RegexField(
        r"^[A-Za-z0-9][A-Za-z0-9_-]*\Z",
        max_length=40,
        strip=True,
        help_text="What Batchdeck calls it, such as prod.",
        error_messages={"invalid": "Use only letters, digits, hyphens and underscores."},
    )
    url = forms.CharField(
        label="Account endpoint", max_length=300, help_text="Such as myaccount.westeurope.batch.azure.com."
    )
    secret = forms.CharField(
        label="Key or client secret",
        max_length=1000,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}, render_value=True),
        help_text="Stored encrypted, and never shown again.",
    )
    tenant_id = forms.CharField(label="Tenant id", max_length=100, required=False)
    client_id = forms.CharField(label="Client id", max_length=100, required=False)
    azure_name = forms.RegexField(
        r"^[A-Za-z0-9_-]+\Z",
        label="Name in Azure",
        max_length=64,
        strip=True,
        required=False,
        help_text="Requests are signed with it. Left empty, it is read from the endpoint.",
    )
    cloud = forms.ChoiceField(
        choices=[("", "Read it from the endpoint"), *((key, cloud.label) for key, cloud in CLOUDS.items())],
        required=False,
    )
    api_version = forms.RegexField(
        r"^\d{4}-\d\d-\d\d(\.\d+\.\d+)?\Z",
        label="API version",
        strip=True,
        required=False,
        initial=DEFAULT_API_VERSION,
        error_messages={"invalid": f"An API version looks like {DEFAULT_API_VERSION}."},
    )

    class Meta:
        model = Account
        fields = ("name", "url", "auth", "secret", "tenant_id", "client_id", "azure_name", "cloud", "api_version")
        labels = {"auth": "Sign in with"}

    def __init__(self, *arguments: Any, connect: bool = True, **options: Any) -> None:
        """Without `connect`, it only looks for mistakes in the fields, and must not be saved."""
        super().__init__(*arguments, **options)
        self.connect = connect
        if self.instance.pk:
            # Another endpoint would be another account, with this one's history.
            for name in ("name", "url"):
                self.fields[name].disabled, self.fields[name].help_text = True, ""

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if not self.instance.pk and Account.objects.filter(name__iexact=name).exists():
            raise forms.ValidationError(f"There is already an account named {name}.")
        return name

    def clean_url(self) -> str:
        try:
            url = normalize_url(self.cleaned_data["url"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
        if not self.instance.pk and (twins := Account(url=url).twins(Account.objects.all())):
            raise forms.ValidationError(f"This account is already here, as {twins[0].name}.")
        return url

    def clean(self) -> None:
        given = self.cleaned_data
        for field in NEEDED.get(given.get("auth", ""), []):
            if given.get(field) == "":
                self.add_error(field, f"This is needed to sign in with: {Auth(given['auth']).label}.")
        if self.errors:
            return
        for name, default in defaults_for(given["name"], given["url"]).items():
            given[name] = given[name] or default
        self.instance.encrypted_secret = encrypt(given["secret"]) if given["auth"] in NEEDED else ""
        # A model form would keep the stored ids where they are left out, and they may be another identity's.
        self.instance.tenant_id = self.instance.client_id = ""

    def _post_clean(self) -> None:
        """Check the connection, now that the instance has the form's values."""
        super()._post_clean()  # type: ignore[misc]
        if self.connect and not self.errors and (problem := connection_problem(self.instance)):
            self.add_error(None, f"{problem}{self._name_hint() if is_about_the_key(problem) else ''}")

    def _name_hint(self) -> str:
        name, in_url = self.instance.azure_name, name_in(self.instance.url)
        if self.instance.auth != Auth.SHARED_KEY or in_url in ("", name.lower()):
            return ""
        return f" Requests were signed as {name}, but the endpoint is that of {in_url}: give that as its Azure name."

    @serialized("accounts")
    def save(self, *, actor: str) -> Account:  # type: ignore[override]
        """Save and audit. Raise ValidationError if the account was added or removed while it was being checked."""
        account: Account = self.instance
        how = account.get_auth_display()
        if account.pk:
            if not Account.objects.filter(pk=account.pk).exists():
                raise forms.ValidationError(f"{account.name} has been removed.")
            account.save(update_fields=[*(name for name in self.fields if name != "secret"), "encrypted_secret"])
            EnvironmentKey.outdate(account)
            account.polls.filter(failing_since__isnull=False, due_at__isnull=False).update(due_at=timezone.now())
            record(actor, "account.changed", f"Replaced the account's credentials ({how}).", account=account)
        else:
            self.clean_name()
            self.clean_url()
            account.save()
            record(actor, "account.added", f"Added the account at {account.url} ({how}).", account=account)
        return account


def connection_problem(account: Account) -> Exception | None:
    """Return why the account cannot be read, if so. These calls are outside its budget, since it may be unsaved."""
    try:
        client = BatchClient(account.url, signer(account), api_version=account.api_version, attempts=1)
        # An Azure role can allow one of these and not the other.
        for path in ("/pools", "/jobs"):
            client.page(path, select="id")
    except (*CALL_FAILURES, ValueError) as error:
        return error
    return None


def is_about_the_key(problem: Exception) -> bool:
    """Tell whether other credentials might solve a connection problem."""
    return not isinstance(problem, BatchError) or problem.cause in ("wrong-key", "sign-in")
