"""What a notification can be about. The names are also the `type` of a webhook's payload."""

REQUESTED = "approval.requested"
REMINDER = "approval.reminder"
ESCALATED = "approval.escalated"
EXPIRED = "approval.expired"
NEEDS_PERSON = "run.needs_person"
BLOCKED = "run.blocked"
LATE_RESULT = "effect.late_result"
FINISHED = "run.finished"
TEST = "test"

# What people and destinations choose among.
CHOICES = {
    REQUESTED: "A request needs approval",
    REMINDER: "A request will lapse soon",
    ESCALATED: "A request was escalated",
    EXPIRED: "A request lapsed",
    NEEDS_PERSON: "A run needs an answer, a review or a lease",
    BLOCKED: "A run is blocked",
    LATE_RESULT: "An effect may have happened twice",
    FINISHED: "A run finished",
}
ASK_FOR_A_DECISION = (REQUESTED, REMINDER, ESCALATED)
