"""An SMTP server that files every message in a Maildir, and passes none on."""

import asyncio
import mailbox
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aiosmtpd.smtp import SMTP, Envelope, Session


class Postbox:
    def __init__(self, folder: Path, arrived: Callable[[Path], None]) -> None:
        self.folder, self.arrived = folder, arrived

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        name = mailbox.Maildir(self.folder).add((envelope.original_content or b"").replace(b"\r\n", b"\n"))
        self.arrived(self.folder / "new" / name)
        return "250 Filed"


@contextmanager
def serving(port: int, folder: Path, arrived: Callable[[Path], None]) -> Iterator[str]:
    """Gives its address. `arrived` gets the file of each message."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        loop, postbox = asyncio.new_event_loop(), Postbox(folder, arrived)
        server = loop.run_until_complete(
            loop.create_server(lambda: SMTP(postbox, hostname="localhost", loop=loop), sock=listener)
        )
        thread = threading.Thread(target=loop.run_forever, name="Postbox", daemon=True)
        thread.start()
        try:
            yield f"smtp://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()
            loop.close()
