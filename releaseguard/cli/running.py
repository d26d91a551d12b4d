"""Running a command's coroutine so that SIGTERM cancels it."""

import asyncio
import signal
from collections.abc import Awaitable
from typing import TypeVar

Result = TypeVar("Result")


def run_cancellably(work: Awaitable[Result]) -> Result:
    """A handler that raised would not do: Python drops an exception that lands while a worker is being forked."""

    async def watched() -> Result:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
        before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            return await task
        finally:
            signal.signal(signal.SIGTERM, before)

    try:
        return asyncio.run(watched())
    except asyncio.CancelledError:
        raise SystemExit(128 + signal.SIGTERM) from None
