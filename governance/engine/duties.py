"""What every worker does in the background besides runs: a function's dotted name, and the seconds between calls.

Each has its own thread, so that a slow one delays nothing else, and must be safe to run on several workers at once.
"""

DUTIES: list[tuple[str, float]] = [
    ("governance.notifications.outbox.take_up", 1),
    ("governance.notifications.sending.send_due", 1),
    ("governance.notifications.outbox.forget_old", 3600),
    ("governance.operations.retention.prune_by_setting", 3600),
    ("governance.accounts.rechecks.ask_about_due", 2),
]
