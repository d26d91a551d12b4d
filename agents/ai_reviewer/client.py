"""Calls through the anthropic SDK. Importing this module takes seconds, so only a run that calls does it."""

import os
from collections.abc import Mapping
from typing import Any

import anthropic
from anthropic.types import Message, ToolParam
from asyncio_throttle import Throttler  # type: ignore[attr-defined]
from pydantic import BaseModel, ValidationError

from agents.ai_reviewer.grounding import tidy
from agents.ai_reviewer.options import CLOUD_SIGN_IN, Endpoint
from agents.ai_reviewer.turns import ReviewFailed, Turn

_MAX_OUTPUT_TOKENS = 16_000
_URL_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}
_BY_STATUS = {
    401: "The model's API rejected the key; check {key}.",
    402: "The model's account has no credit.",
    403: "The model's API denied access; check {key}, and that the account may use this model.",
    404: "The model was not found; check `RG_AI_MODEL` and `{url}`.",
    413: "The request is too large for the model's API.",
    429: "The model's API is rate-limiting this key.",
    529: "The model's API is overloaded.",
}
_BEDROCK_NAMES = "Bedrock has its own model names; set `RG_AI_MODEL` to one like `us.anthropic.claude-sonnet-4-6`."

_Sdk = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex


class Client:
    def __init__(self, endpoint: Endpoint, model: str, requests_per_minute: int) -> None:
        self._endpoint = endpoint
        self._model = model
        self._throttle = Throttler(requests_per_minute, period=60, retry_interval=0.1)
        self._sdk: _Sdk | None = None

    async def close(self) -> None:
        if self._sdk:
            await self._sdk.close()

    async def send(
        self,
        system: str,
        messages: list[Any],
        reply: type[BaseModel],
        tools: Mapping[str, type[BaseModel]],
        must_answer: bool,
    ) -> Turn:
        try:
            self._sdk = self._sdk or _connect(self._endpoint)
            async with self._throttle:
                # Not `messages.parse`, which raises on a cut-off reply before its stop reason can be read.
                message: object = await self._sdk.messages.create(
                    model=self._model,
                    max_tokens=_MAX_OUTPUT_TOKENS,
                    system=[{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
                    messages=messages,
                    tools=[_tool(name, shape) for name, shape in tools.items()] or anthropic.omit,
                    tool_choice={"type": "none"} if tools and must_answer else anthropic.omit,
                    output_config={"format": {"type": "json_schema", "schema": anthropic.transform_schema(reply)}},
                )
        except Exception as error:  # The clouds' sign-in libraries raise their own kinds.
            raise ReviewFailed(self._describe(error)) from None
        try:
            return Turn.model_validate(message.to_dict(warnings=False) if isinstance(message, Message) else None)
        except ValidationError:
            variable = _URL_VARIABLES[self._endpoint.provider]
            raise ReviewFailed(f"The reply was not from a Messages API; check `{variable}`.") from None

    def _describe(self, error: Exception) -> str:
        provider, kind = self._endpoint.provider, type(error).__name__
        url = _URL_VARIABLES[provider]
        key = "`AI_PROVIDER_KEY` or " + ("`ANTHROPIC_API_KEY`" if provider == "anthropic" else "the cloud's sign-in")
        if isinstance(error, anthropic.APIStatusError):
            if provider == "bedrock" and error.status_code in (400, 404) and self._model.startswith("claude-"):
                return _BEDROCK_NAMES
            if known := _BY_STATUS.get(error.status_code):
                return known.format(key=key, url=url)
            said = tidy(_explanation(error.body).replace(self._endpoint.key, "[redacted]"), 300).rstrip(".")
            return f"The model's API answered {error.status_code}{f': {said}' if said else ''}."
        if isinstance(error, anthropic.APIConnectionError):
            return f"The model's API could not be reached; check the network and `{url}`."
        if provider == "anthropic":
            return f"The call to the model failed with {kind}; check `{url}` and {key}."
        if isinstance(error, ImportError) or isinstance(error.__cause__, ImportError):
            return f"Signing in to {provider.title()} needs more packages; install `releaseguard[{provider}]`."
        return f"The call to {provider.title()} failed with {kind}; check its region and project, and {key}."


def _connect(endpoint: Endpoint) -> _Sdk:
    # CI systems set an undefined variable to nothing, which the SDK would take for the address or the token.
    for name in (*_URL_VARIABLES.values(), "AWS_BEARER_TOKEN_BEDROCK"):
        if not os.environ.get(name, "").strip():
            os.environ.pop(name, None)
    key = None if endpoint.key == CLOUD_SIGN_IN else endpoint.key
    match endpoint.provider:
        case "anthropic":
            return anthropic.AsyncAnthropic(api_key=endpoint.key, base_url=endpoint.base_url)
        case "bedrock":
            return anthropic.AsyncAnthropicBedrock(api_key=key, base_url=endpoint.base_url)
        case "vertex":
            return anthropic.AsyncAnthropicVertex(access_token=key, base_url=endpoint.base_url)


def _tool(name: str, shape: type[BaseModel]) -> ToolParam:
    schema = anthropic.transform_schema(shape)
    return {"name": name, "description": schema.pop("description"), "input_schema": schema}


def _explanation(body: object) -> str:
    detail = body.get("error", body) if isinstance(body, dict) else None
    return str(detail.get("message", "")) if isinstance(detail, dict) else ""
