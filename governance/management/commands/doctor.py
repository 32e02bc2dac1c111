from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import CommandError

from governance import startup
from runs import payloads
from runs.visible import one_line


class Command(startup.RiendaCommand):
    help = "Check the database, broker, workers, storage, keys, agents and connections. Exits with 1 if any fails."

    @contextmanager
    def prepared(self) -> Iterator[None]:
        # What other commands need before they start is what this one reports on.
        startup.prepare_home()
        yield

    def handle(self, **options: Any) -> None:
        from governance.operations.checks import CHECKS

        failed: set[str] = set()
        for name, (check, needs_database) in CHECKS.items():
            findings: list[tuple[str, str]] = []
            try:
                findings += (
                    [("skipped", "It needs the database.")] if needs_database and "database" in failed else check()
                )
            except Exception as error:
                findings.append(("failed", str(error) or type(error).__name__))
            for verdict, text in findings:
                self.stdout.write(f"{verdict:<8} {name:<12} {one_line(payloads.sentence(text, 1000))}")
                failed |= {name} if verdict == "failed" else set()
        if failed:
            raise CommandError(f"Failed: {', '.join(name for name in CHECKS if name in failed)}.")
