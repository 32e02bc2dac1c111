"""Log lines as text or JSON, with the run that they concern and without secrets."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

_run: ContextVar[int | None] = ContextVar("run", default=None)


@contextmanager
def about_run(run_id: int) -> Iterator[None]:
    """Every line logged during the block names this run, the agent's and its tools' own lines too."""
    token = _run.set(run_id)
    try:
        yield
    finally:
        _run.reset(token)


def _redact(text: str) -> str:
    # Logging is set up before Django's apps are loaded.
    from runs.secrets import redact_error

    return redact_error(text)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        run = f" run={run_id}" if (run_id := getattr(record, "run", _run.get())) else ""
        line = _redact(f"{_time(record)} {record.levelname} {record.name}{run}: {super().format(record)}")
        # Continuation lines are indented, so that text from an agent cannot pass for a line of ours.
        return "\n  ".join(line.splitlines())


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        fields["message"] = record.getMessage()
        if run := getattr(record, "run", _run.get()):
            fields["run"] = str(run)
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        # Redact before encoding: JSON's escapes would hide a secret that contains a quote.
        return json.dumps({name: _redact(text) for name, text in fields.items()})


def configuration(style: str, level: str) -> dict[str, Any]:
    chatty = ["a2wsgi", "apprise", "botocore", "celery", "httpx", "httpx2", "kombu", "mail.log", "mcp", "uvicorn"]
    # At the debug level these name hosts and paths, and a destination's address is a secret.
    chatty += ["httpcore", "urllib3"]
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": JsonFormatter if style == "json" else TextFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": level.upper()},
        "loggers": {
            **{name: {"level": "WARNING"} for name in chatty},
            "django": {"handlers": [], "level": "WARNING"},
            "django.request": {"level": "WARNING" if level == "debug" else "ERROR"},
        },
    }
