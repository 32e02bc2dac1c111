import json
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from governance.connectors import actions, summaries
from governance.connectors.kinds import KINDS
from governance.startup import RiendaCommand, register_agents
from rienda import canonical
from runs.actors import operator
from runs.models import Connection


class Command(RiendaCommand):
    help = "List, save, test and delete connections to outside systems."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser("list", help="list the connections")
        each = {
            "show": "print a connection and its tools as JSON, without secrets",
            "save": "add a connection, or change what is given of an existing one",
            "test": "contact the system without changing it; the exit status is 1 if that fails",
            "import": "pin the tools that an MCP server lists now",
            "configure": "declare HTTP operations, or set the risk and look-up of MCP tools",
            "delete": "delete a connection and its secrets",
        }
        parsers = {verb: verbs.add_parser(verb, help=help) for verb, help in each.items()}
        for one in parsers.values():
            one.add_argument("name")
        save = parsers["save"]
        save.add_argument("--kind", choices=list(KINDS))
        save.add_argument("--address")
        save.add_argument("--set", action="append", default=[], metavar="SETTING=VALUE")
        save.add_argument("--secret-env", action="append", default=[], metavar="SECRET=VARIABLE")
        save.add_argument("--secret-stdin", metavar="SECRET", help="read this secret's value from standard input")
        save.add_argument("--remove-secret", action="append", default=[], metavar="SECRET")
        parsers["configure"].add_argument("file", help="JSON: an object with an entry for each operation or tool")

    def load_agents(self) -> None:
        """Built-in agents follow a change only if the hosted tools that they borrow are loaded.

        Problems go unreported, since an agent's file may need the very connection that is being made.
        """
        register_agents()

    def handle(self, *args: Any, verb: str, **options: Any) -> None:
        if verb == "list":
            for row in Connection.objects.order_by("name"):
                self.stdout.write(f"{row.name}\t{row.kind}\t{row.address}")
            return
        name, actor = options["name"], operator()
        if verb == "show":
            self.stdout.write(json.dumps(summaries.whole(actions.find(name, actor=actor)), indent=2))
        elif verb == "save":
            _save(options)
            self.stdout.write(f"Saved {name}.")
        elif verb == "test":
            outcome = actions.try_connection(name, actor=actor)
            if not outcome["ok"]:
                raise CommandError(outcome["message"])
            self.stdout.write(outcome["message"])
        elif verb == "import":
            from governance.connectors.mcp.actions import import_tools

            self.stdout.write(summaries.imported(import_tools(name, actor=actor)))
        elif verb == "configure":
            _configure(name, _entries(options["file"]))
            self.stdout.write(f"Configured {name}.")
        else:
            actions.delete_connection(name, actor=actor)
            self.stdout.write(f"Deleted {name}.")


def _save(options: dict[str, Any]) -> None:
    row = Connection.objects.filter(name=options["name"]).first() or Connection(kind="", version=0)
    if not (kind := options["kind"] or row.kind):
        raise CommandError(f"Say what {options['name']} is with --kind: one of {', '.join(KINDS)}.")
    secrets: dict[str, actions.Secret] = dict.fromkeys(options["remove_secret"])
    secrets |= {name: {"env": variable} for name, variable in _pairs(options["secret_env"]).items()}
    if options["secret_stdin"]:
        secrets[options["secret_stdin"]] = sys.stdin.read().removesuffix("\n").removesuffix("\r")
    address = row.address if options["address"] is None else options["address"]
    settings = row.settings | _pairs(options["set"])
    actions.save_connection(options["name"], kind, address, settings, secrets, actor=operator(), version=row.version)


def _configure(name: str, entries: dict[str, Any]) -> None:
    from governance.connectors.http.actions import save_operations
    from governance.connectors.mcp.actions import configure_tools

    if actions.find(name, actor=operator()).kind == "mcp":
        configure_tools(name, entries, actor=operator())
    else:
        save_operations(name, entries, actor=operator())


def _pairs(given: list[str]) -> dict[str, str]:
    if not all("=" in text for text in given):
        raise CommandError("Write each --set and --secret-env as NAME=VALUE.")
    return {name: value for name, _, value in (text.partition("=") for text in given)}


def _entries(file: str) -> dict[str, Any]:
    try:
        entries = canonical.parse(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())
    except (OSError, ValueError) as error:
        raise CommandError(f"{file}: {error}") from None
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise CommandError(f"{file} must hold a JSON object, with an object for each operation or tool by its name.")
    return entries
