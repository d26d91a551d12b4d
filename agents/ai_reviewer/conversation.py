"""Asking the model one question: the tool loop, its caps, the deadline, and reuse of a stored answer."""

import asyncio
import re
import time
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import ValidationError

from agents.ai_reviewer.options import Endpoint
from agents.ai_reviewer.prompt import fence
from agents.ai_reviewer.schema import Reply
from agents.ai_reviewer.store import Lookup, Stored, digest, recall, remember
from agents.ai_reviewer.tools import TOOLS, Toolbox
from agents.ai_reviewer.turns import ReviewFailed, Turn
from agents.ai_reviewer.usage import Meter
from agents.evidence import Evidence

if TYPE_CHECKING:
    from agents.ai_reviewer.client import Client

Shape = TypeVar("Shape", bound=Reply, covariant=True)

_TOOL_CHARACTERS = 120_000
_MAX_LOOKUPS = 40
_WIND_DOWN = 0.7
"""Past this share of the tokens or the time, the model must answer with what it has."""
_CACHED = {"cache_control": {"type": "ephemeral"}}
_CODE_BLOCK = re.compile(r"\s*```(?:json)?\s(.*)```\s*", re.DOTALL)
OUT_OF_TIME = "The model did not answer in time; `AGENT_TIMEOUT_SEC` and `ANALYZE_TIMEOUT_SEC` set the limit."


@dataclass(frozen=True, slots=True)
class Answer(Generic[Shape]):
    reply: Shape | None
    failure: str = ""
    """Why there is no reply."""
    reused: bool = False
    tool_calls: int = 0


class Model:
    """One review's access to the model. Its questions share the throttle, the token cap and the deadline."""

    def __init__(self, endpoint: Endpoint, evidence: Evidence, toolbox: Toolbox, deadline: float) -> None:
        self.meter = Meter()
        self._endpoint = endpoint
        self._evidence = evidence
        self._policy = evidence.policy.ai_reviewer
        self._toolbox = toolbox
        self._deadline = deadline
        self._wind_down_at = deadline - (1 - _WIND_DOWN) * (deadline - time.monotonic())

    async def aclose(self) -> None:
        if "_client" in vars(self):
            await self._client.close()

    async def ask(self, system: str, prompt: str, shape: type[Shape], *, tools: bool = True) -> Answer[Shape]:
        tools = tools and not self._evidence.patch_only
        asked = (self._endpoint.provider, self._endpoint.base_url, self._policy.model, self._policy.max_turns)
        question = digest(asked, system, prompt, shape.model_json_schema(), tools)
        try:
            stored = recall(self._evidence.index, question, self._endpoint.key)
            if stored and all(self._still_holds(lookup) for lookup in stored.lookups):
                return Answer(_parse(stored.reply, shape), reused=True, tool_calls=len(stored.lookups))
            # The SDK obeys any retry-after and waits ten minutes for a reply, so the limit has to be ours.
            async with asyncio.timeout(self._deadline - time.monotonic()):
                stored, hurried = await self._converse(system, prompt, shape, tools)
            reply = _parse(stored.reply, shape)
        except ReviewFailed as failure:
            return Answer(None, str(failure))
        except TimeoutError:
            return Answer(None, OUT_OF_TIME)
        if not hurried:  # The next run may have the time and tokens to look further.
            remember(self._evidence.index, question, stored, self._endpoint.key)
        return Answer(reply, tool_calls=len(stored.lookups))

    @cached_property
    def _client(self) -> "Client":
        from agents.ai_reviewer.client import Client

        return Client(self._endpoint, self._policy.model, self._policy.requests_per_minute)

    async def _converse(self, system: str, prompt: str, shape: type[Reply], tools: bool) -> tuple[Stored, bool]:
        """The answer, and whether the model was hurried into it."""
        messages: list[dict[str, Any]] = [{"role": "user", "content": [{"type": "text", "text": prompt}]}]
        lookups: list[Lookup] = []
        room = _TOOL_CHARACTERS
        for turns_left in reversed(range(self._policy.max_turns)):
            if self.meter.spent >= self._policy.max_tokens:
                raise ReviewFailed(
                    f"The review used its {self._policy.max_tokens:,} tokens (`ai_reviewer.max_tokens`)."
                )
            may_look = bool(tools and turns_left and room > 0)
            must_answer = not may_look or self._winding_down()
            sent = _with_breakpoint(messages) if tools else messages
            turn = await self._client.send(system, sent, shape, TOOLS if tools else {}, must_answer)
            self.meter.add(turn.usage)
            turn.check_complete()
            if not turn.tool_calls:
                return Stored(reply=turn.text, lookups=lookups), may_look and must_answer
            if must_answer:
                break
            results, room = await self._run_tools(turn, lookups, room)
            messages += [{"role": "assistant", "content": turn.echo}, {"role": "user", "content": results}]
        raise ReviewFailed("The model kept calling tools and gave no review (`ai_reviewer.max_turns`).")

    async def _run_tools(self, turn: Turn, lookups: list[Lookup], room: int) -> tuple[list[dict[str, Any]], int]:
        results = []
        for call in turn.tool_calls:
            await asyncio.sleep(0)  # Tools block, so this is where the deadline can stop a long run of them.
            text, is_error = "The allowance for tools is used up. Answer now.", True
            if room > 0:
                name, arguments = str(call.get("name")), call.get("input")
                text, is_error = self._toolbox.run(name, arguments)
                lookups.append(Lookup(tool=name, arguments=arguments, result=digest(text)))
                room = room - len(text) if len(lookups) < _MAX_LOOKUPS else 0
            content = fence("result", text)
            results.append(
                {"type": "tool_result", "tool_use_id": call.get("id"), "content": content, "is_error": is_error}
            )
        return results, room

    def _winding_down(self) -> bool:
        return self.meter.spent > _WIND_DOWN * self._policy.max_tokens or time.monotonic() > self._wind_down_at

    def _still_holds(self, lookup: Lookup) -> bool:
        return digest(self._toolbox.run(lookup.tool, lookup.arguments)[0]) == lookup.result


def _with_breakpoint(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Cache up to the last block, for the next turn. Earlier marks are not kept: a request may hold only four."""
    *earlier, last = messages
    return [*earlier, last | {"content": [*last["content"][:-1], last["content"][-1] | _CACHED]}]


def _parse(text: str, shape: type[Shape]) -> Shape:
    block = _CODE_BLOCK.fullmatch(text)  # As a model answers through a gateway that drops the reply's schema.
    try:
        return shape.model_validate_json(block[1] if block else text)
    except ValidationError:
        raise ReviewFailed("The model's reply was not a valid review.") from None
