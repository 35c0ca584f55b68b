"""usage: driver.py '{"server": ..., "token": ..., "mode": ..., "steps": [...]}'

Does what drivers.ts does, with whichever official Python client is installed, and prints what it saw.
"""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio
import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client

IS_V1 = version("mcp").startswith("1.")
if IS_V1:
    from httpx import AsyncClient
    from mcp import McpError as ProtocolError
else:
    from httpx2 import AsyncClient
    from mcp import MCPError as ProtocolError


async def main(server, mode, steps, token=None):
    asked = []
    async with connect(server, token, mode, callbacks(server, asked)) as (client, protocol_version):
        outcomes = [await take_step(client, step) for step in steps]
    print(json.dumps({"version": protocol_version, "asked": asked, "outcomes": outcomes}))


def callbacks(server, asked):
    async def elicit(_, params):
        asked.append(params.message)
        is_ours = "approve" in as_json(params)["requestedSchema"]["properties"]
        return types.ElicitResult(action="accept", content={"approve": True} if is_ours else {"name": "Ada"})

    async def sample(_, __):
        content = types.TextContent(type="text", text="sampled")
        return types.CreateMessageResult(role="assistant", model="none", content=content)

    async def roots(_):
        root = server.get("root", "/nowhere") if isinstance(server, dict) else "/nowhere"
        return types.ListRootsResult(roots=[types.Root(uri=f"file://{root}")])

    return {"elicitation_callback": elicit, "sampling_callback": sample, "list_roots_callback": roots}


@asynccontextmanager
async def connect(server, token, mode, callbacks):
    async with AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=60) as http:
        if isinstance(server, dict):
            transport = mcp.stdio_client(mcp.StdioServerParameters(command=server["command"], args=server["args"]))
        else:
            transport = streamable_http_client(server, http_client=http)
        if IS_V1:
            async with transport as (read, write, *_), mcp.ClientSession(read, write, **callbacks) as session:
                yield session, (await session.initialize()).protocolVersion
        else:
            async with mcp.Client(transport, mode=mode, **callbacks) as client:
                yield client, client.protocol_version


async def take_step(client, step):
    try:
        if "progress" in step:
            return await call_with_progress(client, step)
        if "call" in step:
            return as_json(await client.call_tool(step["call"], step["args"]))
        if "read" in step:
            return as_json(await client.read_resource(step["read"]))
        return as_json(await client.list_tools())
    except ProtocolError as error:
        return {"error": error.error.code}


async def call_with_progress(client, step):
    seen = []
    # Version 1 has no call that cancels a request, so its users send the notification themselves.
    request_id = client._request_id if IS_V1 else None
    with anyio.CancelScope() as scope:

        async def on_progress(progress, *_):
            seen.append(progress)
            if step["progress"] == "cancel":
                scope.cancel()

        result = await client.call_tool(step["call"], step["args"], progress_callback=on_progress)
        return {**as_json(result), "progress": seen}
    if IS_V1:
        params = types.CancelledNotificationParams(requestId=request_id)
        await client.send_notification(types.ClientNotification(types.CancelledNotification(params=params)))
    return {"cancelled": True}


def as_json(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


asyncio.run(main(**json.loads(sys.argv[1])))
