from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q

from runs.models import Run


class Look(models.Model):
    """When a person last looked at a run or, with no run, at their overview."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    at = models.DateTimeField()
    # The end of the sitting before this one. What came later is news.
    since = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["user", "run"], name="look_once"),
            models.UniqueConstraint(fields=["user"], condition=Q(run=None), name="overview_look_once"),
        )
