"""django-guardian's rows, with real foreign keys: generic ones outlive their object and are slow to list by."""

from django.db import models
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from runs.models.agents import Agent
from runs.models.runs import Run


class AgentUserRole(UserObjectPermissionBase):
    content_object = models.ForeignKey(Agent, models.CASCADE)


class AgentGroupRole(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Agent, models.CASCADE)


class RunUserRole(UserObjectPermissionBase):
    content_object = models.ForeignKey(Run, models.CASCADE)


class RunGroupRole(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Run, models.CASCADE)
