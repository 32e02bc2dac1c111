"""`make bench`: Rienda beside DBOS and LangGraph on one throwaway PostgreSQL, with fsync on. It prints Markdown."""

import argparse
import itertools
import statistics
from contextlib import ExitStack

from tests.benchmarks.sides import Side
from tests.support.services import PostgreSQL, Redis, service_folder

PEERS = ("DBOS", "LangGraph")
WARM_UP, REQUESTS = 10, 100


class DurablePostgreSQL(PostgreSQL):
    OPTIONS = ("listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300")
    WAL_SEGMENT_MB = 16


class Bench:
    def __init__(self, stack, repeats):
        self.stack, self.repeats, self.numbers = stack, repeats, itertools.count()
        self.folder = stack.enter_context(service_folder())
        self.postgresql = stack.enter_context(DurablePostgreSQL(stack.enter_context(service_folder())).initialise())
        self.redis = stack.enter_context(Redis(self.folder))

    def side(self, name):
        """A fresh process, on a fresh database."""
        number = next(self.numbers)
        self.postgresql.execute(f"CREATE DATABASE side{number}")
        url, home = self.postgresql.url(f"side{number}"), self.folder / f"home{number}"
        variables = {"DATABASE": url, "LEDGER": self.folder / f"ledger{number}", "RIENDA_HOME": home}
        home.mkdir()
        if name != "Embedded":
            variables |= {"RIENDA_DATABASE_URL": url, "RIENDA_REDIS_URL": self.redis.url}
        return Side("with_" + {"Embedded": "rienda"}.get(name, name.lower()), **variables)

    def race(self, sides, title, *measure, repeats=None):
        """One round to warm up, then each side in turn, again and again."""
        found = {name: [] for name in sides}
        for _ in range(1 + (repeats or self.repeats)):
            for name, side in sides.items():
                found[name].append(side(*measure))
        row(title, *(spread(found[name][1:]) if name in found else "" for name in ("Rienda", *PEERS, "Embedded")))

    def speed(self):
        with ExitStack() as stack:
            sides = {name: stack.enter_context(self.side(name)) for name in ("Rienda", *PEERS, "Embedded")}
            header("Work", "Rienda", *PEERS, "Embedded")

            def among(*names):
                return {name: sides[name] for name in names}

            self.race(sides, "One run of 500 steps, steps/s", "steps", 500)
            self.race(sides, "200 runs of 10 steps, steps/s", "queued", 200, 10)
            self.race(among("Rienda", "DBOS", "Embedded"), "200 leased effects in one run, effects/s", "effects", 200)
            self.race(
                among("Rienda", "DBOS", "Embedded"), "From approval to the tool starting, ms", "approval", repeats=21
            )
            self.race(among("Rienda", "Embedded"), "100 runs of a 2-second tool, s", "slow_tools", 100, 2, repeats=1)

    def costs(self):
        header("Each", "Round trips", "Rienda's CPU, ms", "PostgreSQL's CPU, ms", "Stored, kB")
        work = {"Step": ("steps", 2000), "Leased effect": ("effects", 500), "Run of 10 steps": ("queued", 200, 10)}
        with self.side("Rienda") as side:
            side("queued", 64, 10)
            for name, measure in work.items():
                row(name, *(f"{figure:.1f}" for figure in side("costs", *measure)))

    def resuming(self):
        header("Stored steps", "From waking to the first new step, ms", "Each new step, ms")
        with self.side("Rienda") as side:
            side("resume", 10)
            found = {count: [] for count in (1000, 10_000)}
            for _, count in itertools.product(range(min(self.repeats, 3)), found):
                found[count].append(side("resume", count))
        for count, pairs in found.items():
            row(f"{count:,}", *(spread(each) for each in zip(*pairs, strict=True)))

    def waiting(self):
        header("Waiting runs", "Added memory, MB", "Added threads", "Idle sweep before and after, ms")
        with self.side("Rienda") as side:
            # So that the pool's threads and connections exist already.
            side("slow_tools", 64, 1)
            before = side("idle_sweep")
            memory, threads = side("waiting", 10_000)
            row("Rienda, 10,000", f"{memory:.1f}", threads, f"{before:.2f} and {side('idle_sweep'):.2f}")
        with self.side("DBOS") as side:
            side("steps", 10)
            memory, threads = side("waiting", 1000)
            row("DBOS, 1,000", f"{memory:.1f}", threads, "")

    def pages(self):
        header("Page", "p95 at 10,000 runs, ms", "At 100,000", "Ratio", "Queries")
        with self.side("Pages") as small, self.side("Pages") as large:
            for side, runs in ((small, 10_000), (large, 100_000)):
                side("grow", runs)
                names = side("prepare")
            for name in names:
                pairs = [[side("milliseconds", name) for side in (small, large)] for _ in range(WARM_UP + REQUESTS)]
                before, after = (statistics.quantiles(each, n=20)[-1] for each in zip(*pairs[WARM_UP:], strict=True))
                queries = " and ".join(str(side("queries", name)) for side in (small, large))
                row(name, f"{before:.0f}", f"{after:.0f}", f"{after / before:.2f}", queries)

    def crash(self):
        header("Killed after the effect and before its record", "Repeated, of 10")
        for name in ("Rienda", *PEERS):
            with self.side(name) as side:
                side("begin_crash", 10)
                side.kill()
                side.start()
                row(name, side("end_crash", 10))


def spread(values):
    def shown(value):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    return shown(statistics.median(values)) + (
        f" ({shown(min(values))}–{shown(max(values))})" if len(values) > 1 else ""
    )


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


PARTS = ("speed", "costs", "resuming", "waiting", "pages", "crash")
parser = argparse.ArgumentParser(prog="make bench ARGS=")
parser.add_argument("--only", action="append", choices=PARTS)
parser.add_argument("--repeats", type=int, default=5)
options = parser.parse_args()
with ExitStack() as stack:
    bench = Bench(stack, options.repeats)
    for part in options.only or PARTS:
        getattr(bench, part)()
