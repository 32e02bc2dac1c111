"""A page of a run's story, newest first, in a number of queries that does not grow with the run."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Max, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from approvals.models import Approval, Vote
from runs.models import Attempt, Checkpoint, Effect, Event, Run, Step
from runs.pages.lookup import name_of

PAGE_SIZE = 20
# An open page keeps the items that it began with until it has this many.
MOST = 100
VIEWS = {"checkpoints": "checkpoint.recorded", "effects": "effect.proposed"}
# The title, tone and shape of each turn of events that belongs in the story.
MILESTONES = {
    "run.created": ("Started", "neutral", "play"),
    "run.paused": ("Paused", "neutral", "pause"),
    "run.unpaused": ("Resumed", "neutral", "play"),
    "run.blocked": ("Blocked", "bad", "blocked"),
    "run.unblocked": ("Resumed", "neutral", "play"),
    "run.amended": ("Contract amended", "neutral", "audit"),
    "run.recovered": ("Recovered after its worker was lost", "doubt", "pulse"),
    "run.stalled": ("Stalled", "warn", "warning"),
    "run.rewound": ("Rewound", "warn", "undo"),
    "run.migrated": ("Migrated", "neutral", "next"),
    "run.cancelling": ("Asked to stop", "warn", "hourglass"),
    "run.finished": ("", "", ""),
    "checkpoint.missed": ("Missed a checkpoint", "warn", "warning"),
    "step.stale": ("Something it read has changed", "warn", "unequal"),
    "lease.revoked": ("Lease revoked", "bad", "barred"),
    "effect.late_result": ("An effect may have happened twice", "bad", "warning"),
}


@dataclass
class Item:
    event: Event
    kind: str = "milestone"
    # The checkpoint, effect, question or count of steps; or for a recovery, the record of its resuming.
    subject: Any = None

    @property
    def by(self) -> str:
        return "" if self.event.actor.startswith("worker:") else name_of(self.event.actor)

    @property
    def look(self) -> dict[str, str]:
        return dict(zip(("title", "tone", "shape"), MILESTONES[self.event.kind], strict=True))

    @property
    def amendment(self) -> dict[str, Any]:
        changes = self.event.data["changes"]
        return {side: {name: change[side] for name, change in changes.items()} for side in ("was", "is")}


@dataclass(frozen=True)
class Timeline:
    items: list[Item]
    # The position at which the page ends, and whether there is more before it.
    oldest: int
    has_older: bool


def read(run: Run, *, view: str = "", before: int | None = None, down_to: int | None = None) -> Timeline:
    questions = run.steps.filter(kind="ask")
    told = Q(kind__in=[*VIEWS.values(), *MILESTONES]) | Q(number__in=questions.values("position"))
    events = run.events.filter(Q(kind=VIEWS[view]) if view in VIEWS else told, number__lt=before or run.version + 1)
    found = list(events.order_by("-number")[: (PAGE_SIZE if down_to is None else MOST) + 1])
    kept = sum(event.number >= down_to for event in found) if down_to is not None else 0
    shown = found[: min(max(PAGE_SIZE, kept), MOST)]

    positions = [event.number for event in shown]
    subjects: dict[int, tuple[str, Any]] = {}
    for kind, rows in (("checkpoint", _checkpoints(run)), ("effect", _effects(run)), ("question", questions)):
        subjects |= {row.position: (kind, row) for row in rows.filter(position__in=positions)}
    subjects |= {number: ("milestone", data) for number, data in _resumptions(run, shown).items()}
    items = [
        Item(event, *subjects.get(event.number, ()))
        for event in shown
        if event.number in subjects or event.kind in MILESTONES
    ]
    if before is None and view != "effects":
        items += _loose_steps(run)
    items.sort(key=lambda item: -item.event.number)
    return Timeline(items, min(positions, default=0), len(found) > len(shown))


def with_decisions(effects: QuerySet[Effect]) -> QuerySet[Effect]:
    """Each with its approvals, their votes and its attempts, oldest first."""
    votes = Vote.objects.filter(counts=True).select_related("user").order_by("pk")
    approvals = Approval.objects.defer("card").order_by("pk").prefetch_related(Prefetch("votes", votes))
    attempts = Attempt.objects.order_by("number")
    return effects.prefetch_related(Prefetch("approvals", approvals), Prefetch("attempts", attempts))


def resumption(data: dict[str, Any]) -> dict[str, Any]:
    """The record of a resuming, with a line for each read that was checked, those that changed first."""
    found = sorted(data["checked"].get("dependencies", {}).items(), key=lambda read: read[1] == "unchanged")
    return data | {"reads": [f"{name}: {finding}" for name, finding in found]}


def _effects(run: Run) -> QuerySet[Effect]:
    return with_decisions(run.effects.defer("text", "asked", "stored_result", "observed", "looked"))


def _checkpoints(run: Run) -> QuerySet[Checkpoint]:
    """Each with `after`, the position of the one before it, and `step_count`, the steps between the two."""
    previous = Checkpoint.objects.filter(run=run, position__lt=OuterRef("position")).order_by("-position")
    between = Step.objects.filter(run=run, position__gt=OuterRef("after"), position__lt=OuterRef("position"))
    return run.checkpoints.annotate(after=Coalesce(Subquery(previous.values("position")[:1]), 0)).annotate(
        step_count=Subquery(between.values("run").annotate(count=Count("pk")).values("count"))
    )


def _loose_steps(run: Run) -> list[Item]:
    """One item for the steps that no checkpoint has summed up yet, in the place of the latest."""
    # Only up to the version that the page shows. With a newer checkpoint, its stretch would be on neither side.
    known = run.checkpoints.filter(position__lte=run.version).order_by("position")
    after = known.values_list("position", flat=True).last() or 0
    steps = run.steps.filter(position__gt=after, position__lte=run.version)
    loose = steps.aggregate(count=Count("pk"), latest=Max("position"))
    return [Item(event, "steps", loose | {"after": after}) for event in run.events.filter(number=loose["latest"] or 0)]


def _resumptions(run: Run, shown: list[Event]) -> dict[int, Any]:
    """What the run resumed from after each recovery. One that blocked or crashed again first has no such record."""
    later = Event.objects.filter(run=run, number__gt=OuterRef("number"), kind__in=["run.resumed", "run.recovered"])
    recoveries = run.events.filter(number__in=[event.number for event in shown if event.kind == "run.recovered"])
    following = recoveries.values_list("number", Subquery(later.order_by("number").values("data")[:1]))
    return {number: resumption(data) for number, data in following if data and data.get("after") == "crash"}
