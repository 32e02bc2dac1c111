"""The MCP gateway: a client asks, and Rienda's own workers execute."""
