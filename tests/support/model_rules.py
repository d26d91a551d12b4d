"""What the real Messages API answers with a 400, going by its SDK's types and documentation."""

import re

_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "output_config", "anthropic_version"}
_BOUNDS = {"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf"}
_CONTEXT_CHARACTERS = 200_000 * 3


def problems(request):
    for name in request.keys() - _FIELDS:
        yield f"{name}: extra inputs are not permitted"
    if not isinstance(request.get("max_tokens"), int) or not request.get("messages"):
        yield "max_tokens and messages are required"
        return
    if choice := request.get("tool_choice"):
        if choice["type"] in ("tool", "any"):
            yield "this model does not support forced tool use"
        if not request.get("tools"):
            yield "tool_choice needs tools"
    for tool in request.get("tools", ()):
        if not re.fullmatch(r"[\w-]{1,64}", tool["name"]) or tool["input_schema"].get("type") != "object":
            yield f"tools: {tool['name']} is not valid"
    if output := request.get("output_config"):
        yield from _schema_problems(output["format"]["schema"])
    yield from _message_problems(request)
    if sum("cache_control" in node for node in _nodes(request)) > 4:
        yield "a maximum of 4 blocks with cache_control may be provided"
    if len(str(request)) > _CONTEXT_CHARACTERS:
        yield "prompt is too long"


def _message_problems(request):
    awaited = []
    for position, message in enumerate(request["messages"]):
        if message["role"] != ("user", "assistant")[position % 2]:
            yield "roles must alternate"
        blocks = message["content"]
        blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            yield "text content blocks must be non-empty"
        if any(block["type"] == "thinking" and not block.get("signature") for block in blocks):
            yield "thinking blocks cannot be modified"
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(awaited):
            yield "each tool_use needs one tool_result in the next message"
        if results and not request.get("tools"):
            yield "tool results need tools"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
    if request["messages"][-1]["role"] != "user":
        yield "this model does not support a prefilled reply"


def _schema_problems(schema):
    for node in _nodes(schema):
        if node.get("type") == "object" and node.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        for keyword in node.keys() & _BOUNDS:
            yield f"{keyword} is not supported"


def _nodes(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nodes(item)
