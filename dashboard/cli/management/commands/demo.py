import multiprocessing
import os
import secrets
import sys
import webbrowser
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from dashboard.access.models import Role
from dashboard.accounts.models import Auth
from dashboard.cli import command, parts
from dashboard.cli.accounts import save_account
from dashboard.cli.processes import Part, supervise
from dashboard.demo.setup import MEMBER, add_budgets, add_people, populate, publish_example


class Command(command.Command):
    help = "Run everything against a simulated company, in a throw-away database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        command.add_address(parser, host=False)

    def handle(self, *, port: int, **options: Any) -> None:
        web = parts.web("127.0.0.1", port)
        accounts, report = multiprocessing.Pipe(duplex=False)
        simulator = Part("simulator", "dashboard.demo.simulation.serve_company", (report,), restart=False)
        password = secrets.token_hex(6)
        status_page: list[str] = []

        def fill() -> None:
            add_people(password)
            if not accounts.poll(120):
                raise CommandError("The simulator did not start.")
            for name, url, key, quotas, loads in accounts.recv():
                account = save_account({"name": name, "url": url, "auth": Auth.SHARED_KEY, "secret": key})
                populate(account, quotas, loads)
            add_budgets()
            status_page.append(publish_example())

        def announce() -> None:
            url = parts.wait_for_url("127.0.0.1", port)
            self.say(f"The Batchdeck demo is at {url}/\n\nSign in as:")
            for role in reversed(Role.labels):
                self.say(f"  {role:<9} password {password}")
            self.say(f"  {MEMBER:<9} password {password}  (an operator of that team only)")
            self.say(f"\nA status page, which needs no sign-in: {url}{status_page[0]}")
            self.say("\nCtrl-C stops it and deletes its data.")
            if sys.stdout.isatty() and (sys.platform != "linux" or "DISPLAY" in os.environ):
                webbrowser.open(f"{url}/")

        self.say("Building a simulated company...")
        supervise(simulator, web, fill, *parts.WORKERS, parts.SCHEDULER, announce)
