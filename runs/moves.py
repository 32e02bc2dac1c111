"""The permitted moves of runs and effects."""

FINAL = frozenset({"completed", "failed", "cancelled"})
ACTIVE = frozenset({"running", "waiting", "blocked"})
UNRESOLVED = frozenset({"started", "uncertain", "conflict"})

_ENDING = frozenset({"cancelling", "cancelled", "failed"})
_OUT_OF_ACTIVE = ACTIVE | _ENDING | {"prepared", "paused", "completed"}
RUN: dict[str, frozenset[str]] = {
    "prepared": ACTIVE | _ENDING | {"prepared", "paused"},
    "running": _OUT_OF_ACTIVE,
    "waiting": _OUT_OF_ACTIVE,
    "blocked": _OUT_OF_ACTIVE,
    "paused": ACTIVE | _ENDING | {"prepared"},
    "cancelling": frozenset({"cancelled", "failed"}),
} | dict.fromkeys(FINAL, frozenset())

# Besides these, a new proposal under the same name can replace an effect that never started.
EFFECT: dict[str, frozenset[str]] = {
    # Besides a start: to succeeded on a late result, to failed when a hook refuses the arguments,
    # and to uncertain in a restored database.
    "proposed": frozenset({"started", "denied", "withdrawn", "succeeded", "failed", "uncertain"}),
    "started": frozenset({"succeeded", "failed", "proposed", "uncertain"}),
    "uncertain": frozenset({"succeeded", "conflict", "proposed", "started"}),
    "conflict": frozenset({"succeeded", "proposed"}),
} | dict.fromkeys(("succeeded", "failed", "denied", "withdrawn"), frozenset())


def check(table: dict[str, frozenset[str]], old: str, new: str) -> None:
    """Actions refuse politely before they get here, so a failure is a fault in Rienda."""
    if new not in table[old]:
        raise RuntimeError(f"No move from {old} to {new} is permitted.")
