"""Counting tokens, and pricing them where the price is known."""

import re
from dataclasses import dataclass

from agents.ai_reviewer.options import Provider
from agents.ai_reviewer.turns import Tokens
from arbitration.metadata.ai_reviewer import ModelUsage

# Anthropic's list prices, in dollars for a million input and output tokens.
_PRICES = {"claude-sonnet-4-6": (3, 15), "claude-sonnet-5": (2, 10), "claude-haiku-4-5": (1, 5)}
_CACHE_WRITE, _CACHE_READ = 1.25, 0.1


@dataclass
class Meter:
    calls: int = 0
    input: int = 0
    output: int = 0
    cache_written: int = 0
    cache_read: int = 0

    def add(self, tokens: Tokens) -> None:
        self.calls += 1
        self.input += tokens.input_tokens
        self.output += tokens.output_tokens
        self.cache_written += tokens.cache_creation_input_tokens or 0
        self.cache_read += tokens.cache_read_input_tokens or 0

    @property
    def spent(self) -> int:
        """What counts towards the cap. Tokens read from the cache cost a tenth, and count a tenth."""
        return self.input + self.output + self.cache_written + round(self.cache_read * _CACHE_READ)

    def usage(self, provider: Provider, model: str) -> ModelUsage:
        cost = None
        if provider == "anthropic" and (price := _PRICES.get(re.sub(r"-\d{8}$", "", model))):
            billed_input = self.input + self.cache_written * _CACHE_WRITE + self.cache_read * _CACHE_READ
            cost = round((billed_input * price[0] + self.output * price[1]) / 1e6, 6)
        return ModelUsage(
            model=model,
            input_tokens=self.input,
            output_tokens=self.output,
            cache_write_tokens=self.cache_written,
            cache_read_tokens=self.cache_read,
            calls=self.calls,
            cost_usd=cost,
        )
