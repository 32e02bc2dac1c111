"""Changing the key that signs receipts."""

from runs import access, keys
from runs.actors import Actor
from runs.changes import changing_deployment


def rotate_key(*, actor: Actor) -> None:
    with changing_deployment(actor) as record:
        access.require(actor, None, "admin")
        retired = keys.public_keys()[-1]
        record.record("key.rotated", retired=retired, public_key=keys.rotate())
