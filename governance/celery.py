"""The Celery app. A message only says "look at this run": it may be lost or repeated, and the sweep repairs both."""

from typing import Any

from celery import Celery
from django.conf import settings


def configuration(redis_url: str | None) -> dict[str, Any]:
    common = {
        "task_default_queue": "rienda",
        "task_ignore_result": True,
        "task_publish_retry": False,
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        # A limit would stall the consumer behind long passes. What waits in one worker, the others' sweeps can take.
        "worker_prefetch_multiplier": 0,
        "worker_enable_remote_control": False,
        "worker_hijack_root_logger": False,
        "worker_redirect_stdouts": False,
    }
    if redis_url is None:
        return common | {
            "broker_url": "memory://localhost",
            "broker_transport_options": {"polling_interval": 0.02},
        }
    return common | {
        "broker_url": redis_url,
        # Without these, publishing to a frozen Redis hangs for good.
        "broker_transport_options": {"socket_timeout": 2, "socket_connect_timeout": 1, "max_retries": 0},
    }


# Celery's Django fix-up would run the system checks again and close the database connection around every task.
app = Celery("rienda", fixups=[])
app.conf.update(configuration(settings.RIENDA_REDIS_URL))
app.set_default()
