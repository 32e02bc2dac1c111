"""What MCP clients have asked of the gateway."""

from django.db import models

from runs.models import Run
from runs.models.fields import JsonText


class GatewayCall(models.Model):
    """One request. A worker makes it into the read or the effect of the same `name`, which holds the outcome."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="gateway_calls", db_index=False)
    number = models.IntegerField()
    tool = models.CharField(max_length=110)
    arguments = JsonText(default=dict)
    digest = models.CharField(max_length=64)
    # The number of the call that the client asked to have made again.
    repeats = models.IntegerField(null=True)
    # A read whose outcome has been given. The same request after that reads afresh.
    answered = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["run", "number"], name="gateway_call_once"),
            models.UniqueConstraint(fields=["run", "repeats"], name="gateway_repeat_once"),
        )
        indexes = (models.Index(fields=["run", "digest"], name="gateway_call_retries"),)

    @property
    def name(self) -> str:
        return f"call:{self.number}"
