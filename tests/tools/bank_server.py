"""An MCP server, on stdio or, given a port, on loopback."""

import os
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("bank")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def balance(account: str) -> dict[str, int]:
    """An account's balance."""
    if account == "die" and not os.environ.get("MENDED"):
        os._exit(1)
    if account == "B":
        raise ToolError("no such account")
    return {"balance": 120}


@server.tool()
def statement() -> str:
    """All of it."""
    return "line " * 500_000


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
