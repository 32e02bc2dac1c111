"""The built-in agent: instructions, a model and a choice of tools, run on the public SDK."""
