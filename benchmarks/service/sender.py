"""One delivery, timed. It runs in a process of its own, so that the stand-in forge's work is not in the timing."""

import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from typing import NamedTuple


class Answer(NamedTuple):
    sent: float
    seconds: float
    status: int


def deliver(ports: Sequence[int], body: bytes, headers: Mapping[str, str]) -> list[Answer]:
    """Tries each worker in turn until one acknowledges, as a load balancer and a redelivery would."""
    answers: list[Answer] = []
    for port in cycle(ports):
        sent, status = time.time(), 0
        with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request("POST", "/webhooks/github", body, dict(headers))
            response = connection.getresponse()
            response.read()
            status = response.status
        answers.append(Answer(sent, time.time() - sent, status))
        if 0 < status < 500:
            break
        time.sleep(0.5 if status else 0.01)
    return answers
