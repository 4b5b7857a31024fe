import pytest

from tests.analytics.conftest import catch_up, clock, estimate  # noqa: F401


@pytest.fixture
def share(account, api_as):
    """Makes and publishes a page. Returns it as the API does."""

    def make(**choices):
        admin = api_as("admin")
        made = admin.post("/api/v1/status-pages/", {"account": account.name, "title": "Our run"} | choices)
        assert made.status_code == 201, made.json()
        return admin.post(f"/api/v1/status-pages/{made.json()['id']}/publish/").json()

    return make
