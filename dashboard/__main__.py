import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from dashboard.base.interpreter import gc_paused, tune_for_threads

USAGE = """\
Batchdeck: an operations dashboard for Azure Batch.

  batchdeck demo        try everything against a simulated company
  batchdeck serve       run the web server, a worker and the scheduler
  batchdeck web | worker | scheduler
                        run one of them
  batchdeck account     add, list or remove Batch accounts, or rotate a key
  batchdeck user        add, list or remove people, or set a password
  batchdeck group       give roles to the groups of single sign-on
  batchdeck token       make, list or revoke API tokens
  batchdeck export      write the configuration as a TOML file
  batchdeck apply       make the configuration what such a file says
  batchdeck sync        read the accounts once, now
  batchdeck doctor      check the installation, and say how to fix it
  batchdeck confirm     check, by reading only, what is assumed about Azure
  batchdeck backup      save everything to a file
  batchdeck restore     load such a file, into SQLite or PostgreSQL
  batchdeck rekey       encrypt the stored secrets with a new secret key
  batchdeck simulate    run a stand-in for Azure Batch

`batchdeck COMMAND --help` says more. `batchdeck help` lists every command, Django's too.\
"""


def main() -> None:
    if sys.argv[1:] in ([], ["-h"], ["--help"]):
        return print(USAGE)
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    tune_for_threads()
    with ExitStack() as cleanup:
        if sys.argv[1] == "demo":
            _use_only(cleanup.enter_context(TemporaryDirectory(prefix="batchdeck-demo-", ignore_cleanup_errors=True)))
        with gc_paused():
            run = _load(sys.argv[1])
        try:
            run(["batchdeck", *sys.argv[1:]])
        except KeyboardInterrupt:
            sys.exit(130)


def _load(command: str) -> Callable[[list[str]], None]:
    """Import Django, the apps and the command. Return what runs a command line."""
    import django
    from django.core import management
    from django.core.exceptions import ImproperlyConfigured

    # httpx's command line and DRF's PostgreSQL fields are optional, slow to load and not used here.
    for unused in ("httpx._main", "django.contrib.postgres.fields"):
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"Batchdeck cannot start. {error}")
    if app := management.get_commands().get(command):
        management.load_command_class(app, command)
    return management.execute_from_command_line


def _use_only(data_folder: str) -> None:
    """Keep the demo away from any real installation. It must be done here, since settings are read once, at start."""
    for name in list(os.environ):
        if name.startswith(("BATCHDECK_", "AZURE_BATCH_")) or name in ("DATABASE_URL", "REDIS_URL"):
            del os.environ[name]
    os.environ["BATCHDECK_DATA_DIR"] = data_folder


if __name__ == "__main__":
    main()
