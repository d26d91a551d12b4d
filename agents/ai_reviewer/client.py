"""One call through the anthropic SDK. Importing this module takes seconds, so only a run that calls does it."""

import anthropic
from anthropic.types import Message
from pydantic import ValidationError

from agents.ai_reviewer.schema import Review
from arbitration.metadata.ai_reviewer import ModelUsage

_MAX_OUTPUT_TOKENS = 16_000
_BY_STATUS = {
    401: "The model's API rejected the key; check `AI_PROVIDER_KEY` or `ANTHROPIC_API_KEY`.",
    402: "The model's account has no credit.",
    403: "The key is not allowed to use this model.",
    404: "The model was not found; check `RG_AI_MODEL` and `ANTHROPIC_BASE_URL`.",
    413: "The diff is too large for the model's API.",
    429: "The model's API is rate-limiting this key.",
    529: "The model's API is overloaded.",
}


class ReviewFailed(Exception):
    """The message names the failure, as a sentence."""


async def request_review(
    *, api_key: str, base_url: str | None, model: str, system: str, prompt: str
) -> tuple[Review, ModelUsage]:
    try:
        async with anthropic.AsyncAnthropic(api_key=api_key, base_url=base_url) as client:
            # Not `messages.parse`, which raises on a cut-off reply before its stop reason can be read.
            message = await client.messages.create(
                model=model,
                max_tokens=_MAX_OUTPUT_TOKENS,
                system=system,
                messages=[{"role": "user", "content": prompt}],
                output_config={"format": {"type": "json_schema", "schema": anthropic.transform_schema(Review)}},
            )
    except anthropic.APIStatusError as error:
        raise ReviewFailed(
            _BY_STATUS.get(error.status_code, f"The model's API answered {error.status_code}.")
        ) from None
    except anthropic.APIConnectionError:
        raise ReviewFailed(
            "The model's API could not be reached; check the network and `ANTHROPIC_BASE_URL`."
        ) from None
    except anthropic.AnthropicError as error:
        raise ReviewFailed(f"The call to the model failed with {type(error).__name__}.") from None
    review = _read(message)
    usage = message.usage
    return review, ModelUsage(model=model, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)


def _read(message: object) -> Review:
    if not isinstance(message, Message):
        raise ReviewFailed("The reply was not from a Messages API; check `ANTHROPIC_BASE_URL`.")
    if message.stop_reason == "refusal":
        raise ReviewFailed("The model refused to review this change.")
    if message.stop_reason != "end_turn":
        raise ReviewFailed(f"The model's reply was cut short ({message.stop_reason}).")
    try:
        return Review.model_validate_json("".join(block.text for block in message.content if block.type == "text"))
    except ValidationError:
        raise ReviewFailed("The model's reply was not a valid review.") from None
