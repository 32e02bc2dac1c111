"""Three agents to learn from and copy, the local services that they work on, and the demo that starts them all."""
