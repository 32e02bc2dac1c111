#!/usr/bin/env python
"""The `rienda` command, under the name that Django users expect."""

from governance.cli import main

if __name__ == "__main__":
    main()
