"""usage: driver.py URL TOKEN MODE STEPS

Takes the steps (JSON) with whichever official Python client is installed, and prints what it saw.
"""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from importlib.metadata import version

import mcp
from mcp.client.streamable_http import streamable_http_client

IS_V1 = version("mcp").startswith("1.")
if IS_V1:
    from httpx import AsyncClient
    from mcp import McpError as ProtocolError
else:
    from httpx2 import AsyncClient
    from mcp import MCPError as ProtocolError


async def main(url, token, mode, steps):
    async with connect(url, token, mode) as (client, protocol_version):
        outcomes = [await take_step(client, step) for step in json.loads(steps)]
    print(json.dumps({"version": protocol_version, "outcomes": outcomes}))


@asynccontextmanager
async def connect(url, token, mode):
    async with AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=60) as http:
        transport = streamable_http_client(url, http_client=http)
        if IS_V1:
            async with transport as (read, write, _), mcp.ClientSession(read, write) as session:
                yield session, (await session.initialize()).protocolVersion
        else:
            async with mcp.Client(transport, mode=mode) as client:
                yield client, client.protocol_version


async def take_step(client, step):
    try:
        if "call" in step:
            result = await client.call_tool(step["call"], step["args"])
        elif "read" in step:
            result = await client.read_resource(step["read"])
        else:
            result = await client.list_tools()
    except ProtocolError as error:
        return {"error": error.error.code}
    return result.model_dump(mode="json", by_alias=True, exclude_none=True)


asyncio.run(main(*sys.argv[1:]))
