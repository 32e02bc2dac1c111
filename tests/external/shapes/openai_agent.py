"""An agent that hands off to another, and the agents that `govern` refuses."""

import agents
from openai import AsyncOpenAI

from rienda import Client, DefinitionError
from rienda.adapters.openai_agents import govern

credit = globals()["credit"]
run = Client().start("support", "Give credit")
model = agents.OpenAIChatCompletionsModel("small", AsyncOpenAI())
billing = agents.Agent("billing", model=model, tools=[agents.function_tool(credit)])
triage = agents.Agent("triage", model=model, handoffs=[billing])
billing.handoffs = [triage]

for unseen in (
    {"tools": [agents.WebSearchTool()]},
    {"tools": [agents.function_tool(credit, needs_approval=True)]},
    {"handoffs": [agents.handoff(billing)]},
    {"mcp_servers": [object()]},
):
    try:
        govern(agents.Agent("other", **unseen), run)
    except DefinitionError:
        continue
    raise AssertionError(f"{unseen} was let through.")

run.complete(agents.Runner.run_sync(govern(triage, run), run.objective).final_output)
