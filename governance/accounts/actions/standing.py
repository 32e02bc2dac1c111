from importlib import import_module

from runs.changes import Record


def review(record: Record, user_ids: list[int]) -> None:
    import_module("approvals.actions.standing").review(record, user_ids)
