"""What really happened in one trial, written by its workers apart from the record that the drill judges."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Entry = dict[str, Any]


@dataclass(frozen=True)
class Boundary:
    """The `nth` time that a run reaches this kind of boundary under this name."""

    kind: str
    name: str
    nth: int = 1

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" + (f"#{self.nth}" if self.nth > 1 else "")


@dataclass(frozen=True)
class Journal:
    path: Path

    def write(self, what: str, **facts: Any) -> None:
        # One write, which the kernel keeps when the process is killed. A line that was cut short ends at the next.
        with self.path.open("ab", buffering=0) as file:
            file.write(b"\n" + json.dumps({"what": what, "at": time.time(), **facts}).encode())

    def read(self, what: str | None = None, **wanted: Any) -> list[Entry]:
        entries = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            try:
                entries.append(json.loads(line))
            except ValueError:
                continue
        return select(entries, what, **wanted) if what else entries


def select(entries: list[Entry], what: str, **wanted: Any) -> list[Entry]:
    return [entry for entry in entries if ({"what": what} | wanted).items() <= entry.items()]
