"""The `rienda` command: Django's command line, with Rienda's settings."""

import os
import sys


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "governance.settings"
    from django.core.management import execute_from_command_line

    from governance import config, home

    if sys.argv[1:2] != ["verify"]:
        home.make(config.current().home)
    execute_from_command_line(sys.argv)
