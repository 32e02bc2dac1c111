"""The record: agents, contracts, steps, checkpoints, effects, artifacts, events and receipts."""
