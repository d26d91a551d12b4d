"""How long to wait before asking a forge again."""

import time
from email.utils import parsedate_to_datetime

import httpx2

_UNSTATED_WAIT_SEC = 60  # GitHub's rule for a secondary limit that names no time.


def rate_limit_wait(response: httpx2.Response) -> float | None:
    """None unless this is a rate limit, which GitHub may send as a 403."""
    headers = response.headers
    spent = "0" in (headers.get("x-ratelimit-remaining"), headers.get("ratelimit-remaining"))
    disguised = response.status_code == 403 and (
        spent or "retry-after" in headers or "rate limit" in response.text.lower()
    )
    if response.status_code != 429 and not disguised:
        return None
    if (stated := retry_after(response)) is not None:
        return stated
    reset = headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset") or ""
    if spent and reset.isdecimal():
        return max(int(reset) - _server_time(response), 0) + 1
    return _UNSTATED_WAIT_SEC


def retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    moment = _timestamp(value)
    return None if moment is None else max(moment - _server_time(response), 0)


def _server_time(response: httpx2.Response) -> float:
    """Our own clock may be off."""
    return _timestamp(response.headers.get("date", "")) or time.time()


def _timestamp(text: str) -> float | None:
    try:
        return parsedate_to_datetime(text).timestamp()
    except ValueError:
        return None
