"""Saving, testing and deleting connections. They serve every agent, so this is for admins of everything."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import rienda
from governance.connectors import stored
from governance.connectors.kinds import KINDS, Kind
from rienda import canonical
from rienda.failures import classify
from runs import access, connections, keys, payloads
from runs.actions.agents import refresh_borrowers
from runs.actors import Actor
from runs.calls import Flight
from runs.changes import Record, changing_deployment, wake_runs
from runs.models import Connection, Event
from runs.refusals import Conflict, Invalid, shaped, storable
from runs.secrets import scrub

NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
SECRET_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,99}")
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")
MOST_TEXT = 20_000
PATIENCE_SECONDS = 90
# A value, {"env": VARIABLE}, or None to remove the secret.
Secret = str | Mapping[str, str] | None
Result = TypeVar("Result")


def find(name: str, *, actor: Actor) -> Connection:
    access.require(actor, None, "admin")
    return access.one(Connection.objects.all(), name=name)


def save_connection(
    name: str,
    kind: str,
    address: str = "",
    settings: Mapping[str, Any] | None = None,
    secrets: Mapping[str, Secret] | None = None,
    *,
    actor: Actor,
    version: int | None = None,
) -> Connection:
    """Add a connection or replace its address and settings. Secrets that are not named are kept.

    `version` is the one that the admin was looking at, or 0 to insist on a new name.
    """
    access.require(actor, None, "admin")
    if not NAME.fullmatch(name) or name == "new":
        rule = "Use up to 40 small letters, digits, '_' or '-', starting with a letter, and not 'new'."
        raise Invalid("invalid_input", f"That cannot name a connection. {rule}", "name")
    if kind not in KINDS:
        raise Invalid("invalid_input", f"The kind must be one of: {', '.join(KINDS)}.", "kind")
    address, checked = _address(KINDS[kind], address), _settings(KINDS[kind], dict(settings or {}))
    given = {label: _sealed(KINDS[kind], label, value) for label, value in (secrets or {}).items()}
    with changing_deployment(actor) as record:
        access.require(actor, None, "admin")
        row = Connection.objects.filter(name=name).first()
        _require_version(row, version)
        if row is None:
            row = Connection(name=name, kind=kind, address=address, settings=checked, version=0)
            _continue_moves(row, record)
        elif row.kind != kind:
            raise Conflict("name_taken", f"A connection of another kind ({row.kind}) is already called {name}.", "name")
        kept = row.secrets.keys() - given.keys()
        if kept and _hosts(address, checked) - _hosts(row.address, row.settings):
            again = f"Enter {', '.join(sorted(kept))} again, or remove it: a saved secret is not sent to a new host."
            raise Invalid("secret_needed", again, f"secrets.{min(kept)}")
        merged = {label: source for label, source in (row.secrets | given).items() if source is not None}
        _refuse_secrets_in([address, checked], secrets or {})
        moved = (row.address, row.settings) != (address, checked)
        if row.version and not moved and merged == row.secrets:
            return row
        if moved:
            row.moves, row.moved_at = row.moves + 1, record.now
        changed = sorted(label for label in given if merged.get(label) != row.secrets.get(label))
        row.address, row.settings, row.secrets = address, checked, merged
        row.tested_at = row.test_outcome = None
        event = "connection.changed" if row.version else "connection.added"
        _commit(row, record, event, kind=kind, address=address, settings=checked, secrets=changed)
    return row


def delete_connection(name: str, *, actor: Actor, version: int | None = None) -> None:
    with changing_deployment(actor) as record:
        row = find(name, actor=actor)
        _require_version(row, version)
        row.delete()
        record.record("connection.deleted", connection=name, moves=row.moves)
        wake_runs(stored.unfinished_runs_using(name), record.now)


def try_connection(name: str, *, actor: Actor) -> dict[str, Any]:
    """The test button: gives `ok`, `message` and `cause`, and keeps them with the connection."""
    row = find(name, actor=actor)
    kind = KINDS[row.kind]
    try:
        said = reach(row, lambda opened: f"{kind.test(opened)} {kind.test_catalog(opened, row.catalog)}".strip())
        outcome = {"ok": True, "message": payloads.sentence(said, 2000), "cause": None}
    except Conflict as failed:
        outcome = {"ok": False, "message": str(failed), "cause": failed.extra["cause"]}
    with changing_deployment(actor) as record:
        access.require(actor, None, "admin")
        # An outcome says nothing about a connection that was edited meanwhile.
        Connection.objects.filter(pk=row.pk, version=row.version).update(tested_at=record.now, test_outcome=outcome)
        record.record("connection.tested", connection=name, ok=outcome["ok"])
    return outcome


def reach(row: Connection, ask: Callable[[rienda.Connection], Result]) -> Result:
    """Ask the outside system something while an admin waits. Never call it inside a transaction."""
    try:
        opened = connections.opened(row)
    except connections.MissingConnection as missing:
        raise Conflict("connection_failed", str(missing), cause="unauthorized") from None
    flight = Flight(lambda: ask(opened))
    if not flight.done.wait(PATIENCE_SECONDS):
        raise Conflict("connection_failed", f"It did not answer within {PATIENCE_SECONDS} seconds.", cause="timeout")
    if flight.error is not None:
        failure = classify(flight.error)
        raise Conflict("connection_failed", payloads.sentence(failure.message, 2000), cause=failure.cause)
    result: Result = flight.value
    return result


@contextmanager
def changing_catalog(
    name: str, kind: str, event: str, *, actor: Actor, version: int | None
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Gives a copy of the catalog to change in place, and the event's data to fill in."""
    with changing_deployment(actor) as record:
        row = find(name, actor=actor)
        require_kind(row, kind)
        _require_version(row, version)
        catalog: dict[str, Any] = copy.deepcopy(row.catalog)
        data: dict[str, Any] = {}
        yield catalog, data
        storable(catalog, "tools")
        if catalog != row.catalog:
            row.catalog = catalog
            try:
                stored.tools_of(row)
            except rienda.DefinitionError as error:
                raise Invalid("invalid_input", str(error)) from None
            if row.test_outcome and row.test_outcome["cause"] == "conflict":
                # The test had found the catalog out of date.
                row.tested_at = row.test_outcome = None
            _commit(row, record, event, **data)


def require_kind(row: Connection, kind: str) -> None:
    if row.kind != kind:
        raise Conflict("wrong_kind", f"This is for a connection of the kind {kind}, and {row.name} is {row.kind}.")


def _commit(row: Connection, record: Record, event: str, /, **data: Any) -> None:
    row.version, row.changed_at = row.version + 1, record.now
    row.save()
    record.record(event, connection=row.name, **scrub(data))
    refresh_borrowers(record)
    wake_runs(stored.unfinished_runs_using(row.name), record.now)


def _require_version(row: Connection | None, version: int | None) -> None:
    if version is None or version == (row.version if row else 0):
        return
    if row is not None and version == 0:
        raise Conflict("name_taken", f"A connection is already called {row.name}.", "name")
    raise Conflict("stale_version", "Someone changed this connection meanwhile. Open it again to see how it stands.")


def _continue_moves(row: Connection, record: Record) -> None:
    """A new connection under an old name must not pass for the target that earlier attempts went to."""
    deletions = Event.objects.filter(run=None, kind="connection.deleted").order_by("-number")
    if last := next((event.data for event in deletions if event.data["connection"] == row.name), None):
        row.moves, row.moved_at = last["moves"] + 1, record.now


def _address(kind: Kind, address: str) -> str:
    storable(address, "address")
    if len(address) > MOST_TEXT:
        raise Invalid("too_long", f"The address is longer than {MOST_TEXT:,} characters.", "address")
    if re.search(r"://[^/\s@]*:[^/\s]*@", address):
        raise Invalid("invalid_input", "Take the password out of the address and enter it as a secret.", "address")
    try:
        return kind.check_address(address.strip())
    except ValueError as error:
        raise Invalid("invalid_input", str(error), "address") from None


def _settings(kind: Kind, settings: dict[str, Any]) -> dict[str, Any]:
    try:
        checked = shaped(kind.settings, settings).model_dump(mode="json")
    except Invalid as error:
        raise Invalid(error.code, str(error), f"settings.{error.field}".rstrip(".")) from None
    storable(checked, "settings")
    return checked


def _sealed(kind: Kind, label: str, value: Secret) -> dict[str, str] | None:
    field = f"secrets.{label}"
    if value is None:
        return None
    if label not in kind.secrets and not kind.other_secrets:
        known = f"only these secrets: {', '.join(kind.secrets)}" if kind.secrets else "no secrets"
        raise Invalid("invalid_input", f"This kind of connection takes {known}.", "secrets")
    if not SECRET_NAME.fullmatch(label):
        raise Invalid("invalid_input", "A secret's name holds only letters, digits, '_' and '-'.", "secrets")
    if not isinstance(value, str):
        if value.keys() != {"env"} or not VARIABLE.fullmatch(str(value["env"])):
            raise Invalid("invalid_input", "Give the name of an environment variable, such as SHOP_TOKEN.", field)
        return {"env": value["env"]}
    storable(value, field)
    if not 0 < len(value) <= MOST_TEXT:
        raise Invalid("invalid_input", f"The secret {label} must have 1 to {MOST_TEXT:,} characters.", field)
    try:
        return {"sealed": keys.encrypt(value)}
    except keys.UnusableKey as error:
        raise Conflict("unusable_key", str(error)) from None


def _refuse_secrets_in(shown: Any, secrets: Mapping[str, Secret]) -> None:
    for label, value in secrets.items():
        # A short one could be there by chance, as "postgres" is in most addresses of such a database.
        if isinstance(value, str) and len(value) >= 16 and canonical.text(value)[1:-1] in canonical.text(shown):
            raise Invalid("invalid_input", f"The secret {label} is also in the address or settings, which are shown.")


def _hosts(address: str, settings: dict[str, Any]) -> set[str]:
    # A model connection with no address goes to its provider's own.
    found = {str(settings["provider"])} if not address and "provider" in settings else set()
    for text in (address, *settings.values()):
        if isinstance(text, str) and re.fullmatch(r"[A-Za-z][\w+.-]*://\S+", text):
            try:
                found.add(urlsplit(text).hostname or "")
            except ValueError:
                found.add(text)
    return found
