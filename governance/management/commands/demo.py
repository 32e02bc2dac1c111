import os
import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from governance import lifetime, serving
from governance.examples import accounts, surroundings, tour
from rienda import canonical
from runs import registry


class Command(serving.ServerCommand):
    help = "Take a working tour: three real agents, with accounts to oversee them. Run it again to carry on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--folder", type=_folder, help="what the report agent reads (default: Rienda's docs)")
        parser.add_argument("--services", action="store_true", help="run only the examples' services, for a drill")

    @contextmanager
    def prepared(self) -> Iterator[None]:
        if not settings.RIENDA_EMBEDDED:
            raise CommandError("The demo runs its agents itself. Unset RIENDA_REDIS_URL and RIENDA_DATABASE_URL.")
        with super().prepared():
            yield

    def load_agents(self) -> None:
        # Before anything is registered, so that a real deployment is left as it was.
        accounts.refuse_taken_names()
        surroundings.refuse_taken_names()
        settings.RIENDA_AGENTS = list(dict.fromkeys([*settings.RIENDA_AGENTS, *surroundings.AGENTS.values()]))
        super().load_agents()
        for name, module in surroundings.AGENTS.items():
            if name not in registry.loaded or registry.loaded[name].agent.function.__module__ != module:
                raise surroundings.taken(f"an agent called {name}")

    def handle(self, *, host: str, port: int, folder: Path | None, services: bool, **options: Any) -> None:
        from governance.examples.report import DOCS

        with surroundings.running(lambda path: self.stdout.write(f"An email arrived: {path}")):
            tour.set_policy()
            if services:
                self.wait()
                return
            passwords, started = accounts.make(), tour.start(folder or DOCS)
            serving.serve(host, port, ready=lambda url: self.stdout.write(tour.welcome(url, passwords, started)))

    def wait(self) -> None:
        self.stopping = False
        lifetime.on_stop_signal(lambda: setattr(self, "stopping", True))
        self.stdout.write(tour.drills())
        while not self.stopping:
            time.sleep(0.1)


def _folder(text: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(text)))
    if canonical.storable(str(path)) != str(path):
        raise ArgumentTypeError("its name is not valid Unicode")
    if not os.path.isdir(path) or not os.access(path, os.R_OK | os.X_OK):
        raise ArgumentTypeError(f"{path} is not a folder that you can read")
    return path
