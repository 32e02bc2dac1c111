"""What people have allowed, kept from acknowledged replies alone. It imports nothing of Rienda's.

It says what may start, never what must, so where it is unsure it allows.
"""

from dataclasses import dataclass, field
from decimal import Decimal


@dataclass
class Lease:
    until: int
    vouched: int
    uses_left: int
    # Whoever last renewed it, if that was a reviewer.
    renewer: str = ""


@dataclass
class Consent:
    """The votes on one card."""

    name: str
    arguments: dict
    status: str
    voters: set = field(default_factory=set)
    use_by: int | None = None


@dataclass
class Scope:
    consent: Consent
    count: int
    total: Decimal
    at_most: Decimal
    until: int


class Model:
    LEASE, CEILING, USE, USES = 100, 250, 60, 8

    def __init__(self):
        self.now = 0
        self.stopped = self.ended = False
        self.halts, self.denied = {}, set()
        self.quorum, self.reviewers = 1, {"reviewer", "second_reviewer"}
        self.orders = "*"
        self.leases = {tool: [self.new_lease()] for tool in ("refund", "tag")}
        self.consents, self.scopes, self.arrived = {}, {}, {}

    def new_lease(self):
        return Lease(self.now + self.LEASE, self.now, self.USES)

    def renew(self, tool, renewer=""):
        for lease in self.leases[tool]:
            lease.until, lease.vouched, lease.renewer = self.now + self.LEASE, self.now, renewer

    def vote(self, card_id, name, arguments, status, person):
        """Whether the quorum is now reached."""
        consent = self.consents.get(card_id)
        if consent is None or consent.arguments != arguments:
            consent = self.consents[card_id] = Consent(name, arguments, status)
        consent.voters.add(person)
        if len(consent.voters) >= self.quorum:
            consent.use_by = self.now + self.USE
        return consent.use_by is not None

    def lose_role(self, person):
        self.reviewers.discard(person)
        for consent in [*self.consents.values(), *(scope.consent for scope in self.scopes.values())]:
            consent.voters.discard(person)
        for lease in self.leases["refund"]:
            if lease.renewer == person:
                lease.until = self.now

    def admit(self, tool, name, order, arguments, status):
        """Count an arrival at the target, and say under what it came. Raises if nothing allowed it."""
        assert name not in self.arrived, "It arrived twice."
        assert not self.ended, "The run has ended."
        assert not self.stopped, "The run is paused."
        assert not {"", tool} & set(self.halts.values()), "A halt holds."
        assert tool not in self.denied, "The policy denies the tool."
        assert self.orders == "*" or order.startswith(self.orders), "It is outside the contract."
        self._use_lease(tool)
        under = "lease" if tool == "tag" else self._use_consent(name, arguments, status)
        self.arrived[name] = arguments
        return under

    def _use_lease(self, tool):
        def lasts(lease):
            return self.now < lease.until or (tool == "tag" and self.now < lease.vouched + self.CEILING)

        usable = [lease for lease in self.leases[tool] if lease.uses_left and lasts(lease)]
        assert usable, "No lease covers it."
        usable[-1].uses_left -= 1

    def _use_consent(self, name, arguments, status):
        for consent in self.consents.values():
            same = (consent.name, consent.arguments, consent.status) == (name, arguments, status)
            if same and len(consent.voters) >= self.quorum and self.now < (consent.use_by or 0):
                return "approval"
        amount = Decimal(arguments["amount"])
        for scope in self.scopes.values():
            stands = self.now < scope.until and len(scope.consent.voters) >= self.quorum
            fits = amount <= min(scope.total, scope.at_most) and arguments["note"] == scope.consent.arguments["note"]
            if stands and fits and scope.count and arguments not in self.arrived.values():
                scope.count, scope.total = scope.count - 1, scope.total - amount
                return "scope"
        raise AssertionError("No reviewer saw and approved this.")
