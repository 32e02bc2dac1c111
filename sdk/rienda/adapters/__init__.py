"""Adapters that put the tools of an agent framework under a run. Each needs the extra of its name."""
