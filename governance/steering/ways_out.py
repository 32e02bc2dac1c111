"""For each reason that a run stops for: what to tell its owner, and the buttons that get it going."""

from dataclasses import dataclass

from runs.models import Run

# A title, and the next step.
ADVICE = {
    "approval": ("Needs an approval", "A reviewer approves or denies it. If nobody does in time, the run blocks."),
    "lease": ("Needs a lease", "An admin renews the lease or issues another, and the run goes on by itself."),
    "answer": ("Needs an answer", "The run goes on as soon as it has one."),
    "timer": ("Asleep", "Nobody needs to do anything. It wakes by itself."),
    "retry": ("About to retry", "Nobody needs to do anything. If the tries run out, the run blocks."),
    "reconciling": ("Finding out what happened", "Rienda sends nothing again on a guess. It will ask if it must."),
    "resource": ("Waiting its turn", "It goes on by itself once the other effect is resolved."),
    "halted": ("Halted", "It goes on by itself once an admin lifts the halt."),
    "outcome_review": ("The outcome needs a review", "Read the result, then accept it or send the run back."),
    "missing_data": ("Something is missing", "Supply it, or change the input, and the run goes on where it stopped."),
    "budget_exhausted": ("A limit was reached", "Raise it, and the run goes on where it stopped."),
    "deadline_passed": ("Out of time", "Move the deadline, and the run goes on where it stopped."),
    "tool_out_of_scope": ("Outside the contract", "Allow it only if it is what you meant to delegate."),
    "verifier_failed": ("The result did not pass", "Put right what the verifier found, then verify again."),
    "no_progress": ("No progress", "Read the latest checkpoints. If the agent is going in circles, rewind or give up."),
    "approval_expired": ("The approval lapsed", "Asking again sends the reviewers a new request."),
    "retries_exhausted": ("Out of retries", "Try again once the target is back."),
    "effect_uncertain": ("An effect may have happened", "Check the target, then tell Rienda what you found."),
    "effect_conflict": ("An effect is in conflict", "Compare what was intended with what is there before going on."),
    "dependency_changed": ("Something it read has changed", "Earlier work may rest on what is no longer true."),
    "quarantined": ("The agent has changed", "Move the run to today's version, or bring its own version back."),
    "agent_error": ("The agent hit an error", "Fix the cause, then try again. Finished steps are not repeated."),
}
# What resuming means where it is more than going on.
_RESUME = {
    "approval_expired": "Ask again",
    "retries_exhausted": "Try again",
    "agent_error": "Try again",
    "verifier_failed": "Verify again",
}
_AMEND = {"budget_exhausted": "Raise the limit", "deadline_passed": "Move the deadline"}
_OWNER, _STEWARD = ("owner",), ("owner", "admin")


@dataclass(frozen=True)
class Way:
    label: str
    url: str
    roles: tuple[str, ...]
    # It acts at once. Any other leads to a page.
    post: bool = False


def ways_out(run: Run, roles: frozenset[str], *, can_look: bool = False) -> list[Way]:
    """The reason's actions that these roles allow, the likeliest first. `can_look`: its effect has a look-up."""
    reason = run.reason
    if reason is None:
        return []
    code, here, effect = reason["code"], run.get_absolute_url(), f"/effects/{reason.get('effect')}"
    approval = f"/approvals/{reason['approval']}" if "approval" in reason else "/"
    known = {
        "approve": Way("Review the request", approval, ("reviewer",)),
        "issue": Way("Renew or issue a lease", f"/authority?run={run.pk}", ("admin",)),
        "lift": Way("See the halt", "/authority", ("admin",)),
        "answer": Way("Answer", f"{here}/answer", _OWNER),
        "accept": Way("Accept anyway", f"{here}/accept", _OWNER),
        "amend": Way(_AMEND.get(code, "Amend the contract"), f"{here}/amend", _OWNER),
        "resume": Way(_RESUME.get(code, "Resume"), f"{here}/resume", _STEWARD, post=True),
        "rewind": Way("Rewind", f"{here}/rewind", _OWNER),
        "migrate": Way("Migrate", f"{here}/migrate", _OWNER),
        "fail": Way("Give up", f"{here}/fail", _OWNER),
        "cancel": Way("Cancel the run", f"{here}/cancel", _STEWARD),
    }
    if code == "outcome_review":
        known["accept"] = Way("Accept the outcome", f"{here}/accept", _OWNER, post=True)
    if "effect" in reason:
        known["resolve"] = Way("Resolve it", effect, _STEWARD)
    if can_look:
        known["look_again"] = Way("Look again", f"{effect}/look", _STEWARD, post=True)
    if not rewindable(run):
        del known["rewind"]
    return [known[name] for name in reason["actions"] if name in known and roles.intersection(known[name].roles)]


def rewindable(run: Run) -> bool:
    return not run.agent.calls_in
