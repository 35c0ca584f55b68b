"""A FastMCP server that uses all that a client can offer, in either era of the protocol."""

import anyio
from fastmcp import Context, FastMCP
from mcp import types

server = FastMCP("desk")
was_cancelled = anyio.Event()

NAME_FORM = {"type": "object", "properties": {"name": {"type": "string"}}}
PROMPT = [types.SamplingMessage(role="user", content=types.TextContent(type="text", text="Hello"))]


@server.tool
async def interview(ctx: Context) -> str | types.InputRequiredResult:
    if ctx.request_context.protocol_version < "2026":
        user = await ctx.session.elicit_form("Who are you?", NAME_FORM)
        model = await ctx.session.create_message(PROMPT, max_tokens=5)
        roots = await ctx.session.list_roots()
    elif ctx.input_responses:
        user, model, roots = (ctx.input_responses[key] for key in ("user", "model", "roots"))
    else:
        form = types.ElicitRequestFormParams(message="Who are you?", requested_schema=NAME_FORM)
        sample = types.CreateMessageRequestParams(messages=PROMPT, max_tokens=5)
        return types.InputRequiredResult(
            input_requests={
                "user": types.ElicitRequest(params=form),
                "model": types.CreateMessageRequest(params=sample),
                "roots": types.ListRootsRequest(),
            }
        )
    return f"{user.content['name']} {model.content.text} {roots.roots[0].uri}"


@server.tool
async def count(to: int, ctx: Context) -> str:
    try:
        for step in range(1, to + 1):
            await ctx.report_progress(step, to)
            await anyio.sleep(0.05)
    except anyio.get_cancelled_exc_class():
        was_cancelled.set()
        raise
    return "counted"


@server.tool
async def await_cancellation() -> str:
    await was_cancelled.wait()
    return "cancelled"


@server.tool
def place_order(quantity: int) -> str:
    return f"placed {quantity}"


server.run(show_banner=False)
