"""Watching and looking after a deployment."""
