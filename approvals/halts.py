"""Which halts hold."""

from django.db.models import Q, QuerySet

from approvals.models import Halt
from runs import access, rows
from runs.models import Run
from runs.reasons import Wait


def holding() -> QuerySet[Halt]:
    return Halt.objects.filter(lifted_at=None).select_related("agent").order_by("pk")


def visible_to(who: access.Who) -> QuerySet[Halt]:
    """Lifted ones too. A halt on one agent is shown to those who see the agent or any run of it."""
    shared = access.runs(who).filter(finished_at=None).values("agent_id")
    return Halt.objects.filter(Q(agent=None) | Q(agent__in=access.agents(who)) | Q(agent__in=shared))


def holding_for(who: access.Who) -> list[Halt]:
    halts = list(holding())
    if all(halt.agent_id is None for halt in halts):
        return halts
    seen = set(visible_to(who).filter(lifted_at=None).values_list("pk", flat=True))
    return [halt for halt in halts if halt.pk in seen]


def obstacle(run: Run, tool: str) -> Wait | None:
    covering = "lifted_at IS NULL AND (agent_id IS NULL OR agent_id = %s) AND tool IN ('', %s) ORDER BY id"
    halt = rows.first(Halt, covering, run.agent_id, tool)
    if halt is None:
        return None
    return Wait("halted", f"An admin halted {halt}: {halt.reason}", about={"halt": halt.pk})
