"""Imports a framework once, then runs each script that it is asked for in a fork, which a test may kill."""

import importlib
import json
import os
import runpy
import sys
import traceback

for module in sys.argv[1:]:
    importlib.import_module(module)

for line in sys.stdin:
    job = json.loads(line)
    if pid := os.fork():
        print(pid, flush=True)
        # It stays a zombie until the test has asked, so that its id cannot pass to another process before a kill.
        sys.stdin.readline()
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        continue
    try:
        os.chdir(job["folder"])
        os.environ.update(job["environment"])
        sys.path.insert(0, job["folder"])
        with open("output", "w") as output:
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
        runpy.run_path(job["script"], run_name="__main__")
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
