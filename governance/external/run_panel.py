"""What a run's page says about an agent that runs elsewhere."""

import json
from typing import Any

from django.conf import settings

from runs.models import Run


def context(run: Run) -> dict[str, Any]:
    if run.agent.kind != "gateway" or not run.live or run.reason_code == "outcome_review":
        return {}
    url = f"{settings.RIENDA_URL.rstrip('/')}/runs/{run.pk}/mcp"
    server = {"type": "http", "url": url, "headers": {"Authorization": "Bearer AGENT_TOKEN"}}
    return {"client_configuration": json.dumps({"mcpServers": {"rienda": server}}, indent=2)}
