"""A run's working folder."""

import shutil
from pathlib import Path
from uuid import UUID

from django.conf import settings


def path(uid: UUID) -> Path:
    return Path(settings.RIENDA_HOME) / "work" / uid.hex


def remove(uid: UUID) -> None:
    """Links are removed and never followed, so nothing outside the folder is touched."""
    folder = path(uid)
    if folder.is_symlink():
        folder.unlink()
    else:
        shutil.rmtree(folder, ignore_errors=True)
