"""What every command but `verify` does first, and the base class that does it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError
from django.core.management.base import OutputWrapper
from django.db import DatabaseError, connection

from governance import home, schema
from runs import actors, registry
from runs.actions.agents import register_loaded
from runs.refusals import Refusal


def prepare_home() -> None:
    home.make(settings.RIENDA_HOME)
    # The settings put off making a secret key until it is used, so that importing them writes nothing.
    settings.SECRET_KEY = str(settings.SECRET_KEY)


def register_agents() -> list[str]:
    """Load RIENDA_AGENTS and register what loaded. Returns the problems with the rest."""
    # What an agent's file prints must not mix with a command's output, such as a token.
    with redirect_stdout(sys.stderr):
        registry.load(settings.RIENDA_AGENTS)
    register_loaded(actor=actors.operator())
    return list(registry.problems)


@contextmanager
def naming_the_database() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        database = connection.settings_dict["NAME"]
        cause = " ".join(str(error).split())
        raise CommandError(f"Cannot use the database {database} (see RIENDA_DATABASE_URL): {cause}") from error


class RiendaCommand(BaseCommand):
    """Prepares the deployment, runs `handle`, and turns a refusal into its message and exit status 1."""

    requires_system_checks: Any = ()
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }
    _from_shell = False

    @contextmanager
    def prepared(self) -> Iterator[None]:
        """Wraps `handle`. Override it to do something before the start-up, or instead of it."""
        prepare_home()
        if (settings.RIENDA_HOME / home.RESTORING_FILE).exists():
            raise CommandError("A restore into this home did not finish. Run `rienda restore` again.")
        with naming_the_database():
            schema.ensure()
        self.load_agents()
        yield

    def load_agents(self) -> None:
        self.agent_problems = register_agents()
        for problem in self.agent_problems:
            self.stderr.write(problem)

    def run_from_argv(self, argv: list[str]) -> None:
        self._from_shell = "--traceback" not in argv
        super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> str | None:
        if options.get("stderr"):
            self.stderr = OutputWrapper(options["stderr"])
        try:
            with self.prepared():
                return super().execute(*args, **options)
        except (Refusal, ImproperlyConfigured, CommandError) as error:
            status = getattr(error, "returncode", 1)
            if not self._from_shell:
                raise CommandError(str(error), returncode=status) from error
            self.stderr.write(str(error))
            sys.exit(status)
