import os
import time
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from governance import lifetime


class Command(lifetime.LongRunningCommand):
    help = "Run agents, beside any number of other workers. On SIGTERM it finishes the calls in hand first."

    def handle(self, **options: Any) -> None:
        if settings.RIENDA_EMBEDDED:
            raise CommandError("A separate worker needs RIENDA_REDIS_URL. Without it, `rienda serve` runs the agents.")
        self.stopping = False
        lifetime.on_stop_signal(lambda: setattr(self, "stopping", True))
        with lifetime.working():
            connection.close()
            self.stdout.write(f"Rienda worker is ready (process {os.getpid()})")
            # Polled, because a signal that lands on another thread does not wake this one.
            while not self.stopping:
                time.sleep(0.1)
