"""Calling a tool and its hooks in the order that the engine does, with no run around them."""

import uuid

import pytest

from rienda import Connection, NotApplied
from rienda.failures import classify


class Attempt:
    """One effect, and also the `Call` that its tool receives."""

    cancelled, observed = False, None

    def __init__(self, connection: Connection, tool, /, **arguments):
        self._connection, self.tool = connection, tool
        self.arguments = tool.parameters.validate(arguments)
        self.key, self.attempt = uuid.uuid4().hex, 1

    def connection(self, name):
        assert name == self._connection.name
        return self._connection

    def progress(self, text):
        pass

    def ask(self, hook):
        return self.tool.ask(hook, self.arguments, call=self)

    def observe(self):
        self.observed = self.ask("observe") if "observe" in self.tool.hooks else None
        return self

    def perform(self):
        return self.tool.perform(self, self.arguments)

    def find(self):
        return self.ask("reconcile")

    def resources(self):
        return self.tool.resources(self, self.arguments)

    def failure(self):
        """How the engine would read the exception: its `cause`, and whether it is `certain` that nothing changed."""
        with pytest.raises(Exception) as raised:
            self.perform()
        failure = classify(raised.value)
        assert failure.cause != "bug" or isinstance(raised.value, NotApplied) or not isinstance(raised.value, FAULTS)
        return failure


# A mistake in a connector must not pass for an honest "uncertain".
FAULTS = (AttributeError, KeyError, NameError, TypeError, AssertionError)
