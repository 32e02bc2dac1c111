"""A toolset that is given for one run, after the agent was made."""

from pydantic_ai import Agent, DeferredToolRequests, FunctionToolset

from rienda import Client
from rienda.adapters.pydantic_ai import Rienda

run = Client().start("support", "Give credit")
agent = Agent("openai-chat:small", output_type=[str, DeferredToolRequests], capabilities=[Rienda(run)])
run.complete(agent.run_sync(run.objective, toolsets=[FunctionToolset([globals()["credit"]])]).output)
