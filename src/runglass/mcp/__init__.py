"""The MCP server: the history, read-only, for an assistant."""
