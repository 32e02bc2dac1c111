"""The calls that involve time or the owner: the clock, timers and questions."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from governance.engine import steps
from governance.engine.replay import Outcome, Replay
from rienda import DefinitionError
from runs import payloads
from runs.models import Step
from runs.reasons import Wait

_LONGEST_SECONDS = 100 * 366 * 86400


def now(replay: Replay, name: str) -> Outcome | Wait:
    draft = Step(name=name, kind="now")
    if (old := steps.stored(replay, draft)) and (known := steps.outcome(replay, old)):
        return known
    return steps.admit(replay, counted=False) or steps.keep(replay, draft, payloads.exact(name, replay.claim.now()))


def sleep(replay: Replay, name: str, seconds: float | None, until: datetime | None) -> Outcome | Wait:
    """The end is fixed by the first call, so a replay cannot push it back."""
    if (seconds is None) == (until is None):
        raise DefinitionError("run.sleep takes either seconds or until.")
    if seconds is not None and not (math.isfinite(seconds) and 0 <= seconds <= _LONGEST_SECONDS):
        raise DefinitionError(f"run.sleep cannot wait {seconds} seconds.")
    if until is not None and until.tzinfo is None:
        raise DefinitionError("run.sleep needs a time with a zone.")
    draft = Step(name=name, kind="sleep", state="waiting")
    timer = steps.stored(replay, draft)
    if timer is not None and timer.state == "done":
        return Outcome()
    draft.due_at = timer.due_at if timer else until or replay.claim.now() + timedelta(seconds=float(seconds or 0))
    assert draft.due_at is not None
    due = draft.due_at <= replay.claim.now()
    if (due or timer is None) and (wait := steps.admit(replay, counted=False)):
        return wait
    if due:
        return steps.keep(replay, draft, payloads.exact(name, None))
    if timer is None:
        steps.store(replay, draft)
    return Wait(
        "timer", f"Sleeping until {draft.due_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC.", draft.due_at, {"step": name}
    )


def ask(replay: Replay, name: str, question: str, choices: Sequence[str] | None) -> Outcome | Wait:
    if isinstance(choices, str):
        raise DefinitionError("The choices of run.ask are a list of texts.")
    asked = {
        "question": payloads.sentence(question),
        "choices": [payloads.sentence(each, 500) for each in choices or ()],
    }
    draft = Step(name=name, kind="ask", state="waiting", inputs=steps.digests(asked), arguments=asked)
    old = steps.stored(replay, draft)
    if old is not None and old.state == "done":
        return Outcome(old.stored_result)
    if old is None:
        if wait := steps.admit(replay, counted=False):
            return wait
        steps.store(replay, draft)
    return Wait("answer", f"The agent asks: {payloads.sentence(question, 500)}", about={"step": name})
