from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from governance import config, serving


class Command(serving.ServerCommand):
    help = "Serve the pages and the API; with no RIENDA_REDIS_URL, run the agents too."

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        if host not in ("127.0.0.1", "::1", "localhost") and config.current().url is None:
            self.stderr.write("RIENDA_URL is not set. Set it to the address that people open, or they may get a 400.")
        serving.serve(host, port, ready=self.announce)

    def announce(self, url: str) -> None:
        self.stdout.write(f"Rienda is serving at {url}")
        if url != settings.RIENDA_URL:
            self.stdout.write(f"Its public address is {settings.RIENDA_URL}")
        if not settings.RIENDA_EMBEDDED:
            self.stdout.write("Agents run in separate processes: start them with `rienda worker`.")
        if not User.objects.exists():
            self.stdout.write("There is no account yet. Make the first with `rienda user NAME --admin`.")
