"""Signing in, and the people and tokens that may."""
