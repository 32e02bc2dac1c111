"""Agents that run elsewhere and call the API."""
