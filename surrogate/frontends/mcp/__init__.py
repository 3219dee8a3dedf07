"""`surrogate mcp`: the verbs as MCP tools."""
