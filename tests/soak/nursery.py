"""A process that loads Rienda once and forks `rienda` commands on request, so that a kill costs no start-up.

Requests and replies are lines of JSON. It has no thread and no connection for a fork to spoil, and when its input
ends, however the soak ended, it kills its children.
"""

import gc
import importlib
import json
import os
import signal
import sys
import traceback
from contextlib import redirect_stdout

import django

# What a worker or a server would otherwise import after its fork.
PRELOADED = """
    celery.app.amqp celery.app.log celery.concurrency.thread celery.worker.autoscale celery.worker.components
    celery.worker.consumer celery.worker.strategy celery.worker.worker kombu.transport.memory kombu.transport.redis
    uvicorn.lifespan.off uvicorn.loops.auto uvicorn.protocols.http.auto governance.engine.worker
    governance.management.commands.serve governance.management.commands.worker
    billiard.pool celery.backends.base celery.events.receiver celery.loaders.app encodings.idna kombu.pidbox
"""


def prepare():
    """Gives a token for each person."""
    from django.core.management import call_command
    from django.db import connections
    from django.utils.module_loading import import_string

    from governance import schema, startup
    from governance.accounts.actions import people, roles, tokens
    from governance.asgi import Application
    from governance.engine.duties import DUTIES
    from runs import actors
    from runs.models import Agent

    startup.prepare_home()
    if schema.pending():
        call_command("migrate", verbosity=0)
    problems = startup.register_agents()
    assert not problems, problems
    operator, secrets = actors.operator(), {}
    for role in ("owner", "reviewer", "admin"):
        person = people.create(role, admin=role == "admin", actor=operator)
        roles.grant(person, role, Agent.objects.get(name="payer"), actor=operator)
        secrets[role] = tokens.issue(person, actor=operator).secret
    Application()
    for name in PRELOADED.split():
        importlib.import_module(name)
    for name, _ in DUTIES:
        import_string(name)
    connections.close_all()
    gc.freeze()
    return secrets


class Children:
    def __init__(self):
        # Not yet reaped, so none of these ids can have passed to another process.
        self.pids = set()

    def start(self, arguments, log):
        pid = os.fork()
        if not pid:
            try:
                _become(arguments, log)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(1)
        self.pids.add(pid)
        return pid

    def signal(self, pid, number):
        if pid in self.pids:
            os.kill(pid, number)

    def reap(self):
        ended = [(pid, status) for pid, status in (os.waitpid(pid, os.WNOHANG) for pid in self.pids) if pid]
        self.pids -= {pid for pid, _ in ended}
        return [(pid, os.waitstatus_to_exitcode(status)) for pid, status in ended]


def _become(arguments, log):
    from governance.cli import CommandLine

    with open(log, "ab") as output, open(os.devnull) as nothing:
        for source, descriptor in ((nothing, 0), (output, 1), (output, 2)):
            os.dup2(source.fileno(), descriptor)
    CommandLine(["rienda", *arguments]).execute()


def main():
    with redirect_stdout(sys.stderr):
        django.setup()
        secrets = prepare()
    children = Children()
    try:
        print(json.dumps(secrets), flush=True)
        for line in sys.stdin:
            verb, *arguments = json.loads(line)
            print(json.dumps(getattr(children, verb)(*arguments)), flush=True)
    finally:
        for pid in children.pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


if __name__ == "__main__":
    main()
