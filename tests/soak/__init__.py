"""Effects driven through faults, and judged by the targets' own ledger. See docs/soak.md."""
