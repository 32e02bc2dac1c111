"""An artifact folder that can be filled."""

import errno
import subprocess
from contextlib import contextmanager, suppress


class Tmpfs:
    name = "a tmpfs, filled to its last block"
    environment = {}

    def __init__(self, folder):
        self._ballast = folder / "ballast"

    def fill(self):
        with self._ballast.open("wb", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self):
        self._ballast.unlink()


class Pretended:
    name = "a plain folder; while it counts as full, writing an artifact raises ENOSPC in the workers"

    def __init__(self, folder):
        self._marker = folder.with_name("disk-full")
        self.environment = {"SOAK_DISK_FULL_MARKER": str(self._marker)}

    def fill(self):
        self._marker.touch()

    def free(self):
        self._marker.unlink()


@contextmanager
def fillable(folder, *, mount):
    """Mounting needs root, and in a container a privilege too."""
    folder.mkdir(mode=0o700)
    mounted = False
    if mount:
        with suppress(FileNotFoundError):
            command = ["mount", "-t", "tmpfs", "-o", "size=96m,mode=700", "tmpfs", folder]
            mounted = not subprocess.run(command, capture_output=True).returncode
    try:
        yield Tmpfs(folder) if mounted else Pretended(folder)
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)
