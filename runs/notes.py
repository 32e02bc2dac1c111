"""A person's reason or note on its way into the record, where it stays for good."""

from runs import connections, secrets
from runs.refusals import words


def for_record(text: str, field: str, *, required: bool = False) -> str:
    """A secret is taken out rather than refused: a halt whose reason quotes a leaked token must still be placed."""
    if text := words(text, field, required=required):
        connections.learn_secrets()
    return secrets.redact(text)
