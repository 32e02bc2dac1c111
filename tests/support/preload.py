"""Imports all of anyio before any test starts a thread.

pytest rewrites the assertions of every package that offers a plugin, and on early Python 3.11 `ast.parse` can raise
SystemError when two threads are in it at once, as a server and its client are when each first needs a part of anyio.
"""

import pkgutil
from importlib import import_module

import anyio

for module in pkgutil.walk_packages(anyio.__path__, "anyio."):
    if not module.name.endswith(("._trio", ".pytest_plugin")):
        import_module(module.name)
