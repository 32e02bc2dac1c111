"""An async graph of one's own, with a tool node."""

import asyncio

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from rienda import AsyncClient
from rienda.adapters.langchain import RiendaMiddleware


async def main(credit):
    run = await AsyncClient().start("support", "Give credit")
    middleware, model = RiendaMiddleware(run), ChatOpenAI(model="small")
    hooks = {"wrap_tool_call": middleware.wrap_tool_call, "awrap_tool_call": middleware.awrap_tool_call}
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([*middleware.tools, tool(credit)], **hooks))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    await run.complete((await graph.compile().ainvoke({"messages": [run.objective]}))["messages"][-1].text)


asyncio.run(main(globals()["credit"]))
