"""The `rienda` command: Django's command line, with Rienda's settings and its own commands first."""

import os
import sys
from pathlib import Path

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import ManagementUtility, find_commands, load_command_class

HELP = {"help", "--help", "-h"}
FIRST_COMMANDS = ("demo", "serve", "worker", "migrate")


class CommandLine(ManagementUtility):
    def main_help_text(self, commands_only: bool = False) -> str:
        if commands_only:
            return super().main_help_text(commands_only)
        own = find_commands(str(Path(__file__).parent / "management"))
        names = [name for name in FIRST_COMMANDS if name in own] + sorted(set(own) - set(FIRST_COMMANDS))
        summaries = {name: load_command_class("governance", name).help.partition(". ")[0] for name in names}
        return "\n".join(
            [
                "Rienda: human oversight of persistent AI agents.",
                "",
                f"Usage: {self.prog_name} COMMAND [options]",
                "",
                *(f"  {name:<10} {summary.rstrip('.')}" for name, summary in summaries.items()),
                "",
                f"`{self.prog_name} COMMAND --help` explains one command.",
                f"`{self.prog_name} help --commands` also lists Django's own, such as check and shell.",
                "Settings are RIENDA_* environment variables; see docs/configuration.md.",
            ]
        )


def _set_up(command: str) -> None:
    from governance import config, home

    current = config.current()
    for name in config.unknown_variables(os.environ):
        print(f"{name} is not one of Rienda's settings, so Rienda ignores it.", file=sys.stderr)
    if command not in HELP:
        home.make(current.home)
    django.setup()


def main() -> None:
    command = sys.argv[1] if sys.argv[1:] else "help"
    if command in ("version", "--version"):
        from importlib.metadata import version

        print(version("rienda"))
        return
    if command == "verify":
        # Anyone may check a receipt, on any machine, so this reads no settings and makes no home.
        load_command_class("governance", "verify").run_from_argv(sys.argv)
        return
    os.environ["DJANGO_SETTINGS_MODULE"] = "governance.settings"
    try:
        _set_up(command)
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    CommandLine(sys.argv).execute()
