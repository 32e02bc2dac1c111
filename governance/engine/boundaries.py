"""The points at which a drill or a test can kill a worker. Only code inside the worker's process can set a watcher."""

from collections.abc import Callable
from typing import Literal

Kind = Literal[
    "before_call", "after_start", "during_call", "after_success", "after_record", "after_checkpoint", "waiting"
]

watcher: Callable[[Kind, int, str], None] | None = None


def reached(kind: Kind, run_id: int, name: str) -> None:
    if watcher is not None:
        watcher(kind, run_id, name)
