import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from typing import TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, StateGraph
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from tests.benchmarks.sides import act_and_hang, received, serve, timed, until

options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
saver = PostgresSaver(ConnectionPool(os.environ["DATABASE"], min_size=8, kwargs=options, open=True))
saver.setup()


class State(TypedDict, total=False):
    left: int
    name: str


def graph(node, then=lambda state: END):
    built = StateGraph(State).add_node("node", node).add_edge(START, "node").add_conditional_edges("node", then)
    return built.compile(checkpointer=saver)


def invoke(compiled, given, thread=None):
    config = {"configurable": {"thread_id": thread or uuid.uuid4().hex}, "recursion_limit": 100_000}
    return compiled.invoke(given, config, durability="sync")


stepper = graph(lambda state: {"left": state["left"] - 1}, lambda state: "node" if state["left"] else END)
crasher = graph(lambda state: act_and_hang(state["name"]))


def steps(count):
    return count / timed(lambda: invoke(stepper, {"left": count}))


def queued(runs, count):
    """It has no queue of its own, so threads stand in."""
    with ThreadPoolExecutor(8) as pool:
        return runs * count / timed(lambda: list(pool.map(lambda _: invoke(stepper, {"left": count}), range(runs))))


def begin_crash(trials):
    for number in range(trials):
        Thread(target=invoke, args=(crasher, {"name": f"effect{number}"}, f"crash{number}"), daemon=True).start()
    until(lambda: len(received()) == trials)


def end_crash(trials):
    for number in range(trials):
        invoke(crasher, None, f"crash{number}")
    return len(received()) - trials


serve(globals())
