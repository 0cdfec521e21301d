"""The MCP server, through which an interactive agent hands work over and asks about it."""

from towpath.mcp.server import serve

__all__ = ["serve"]
