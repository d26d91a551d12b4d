"""What a message asks for. Only a plain order to stamp can write; whatever is doubtful reads, or gets the help."""

import html
import re
from enum import StrEnum
from typing import NamedTuple

_LONGEST = 2000
_MENTION = re.compile(r"<@\w+(?:\|[^<>]*)?>")
# A link's label is dropped: it could name one request while the link leads to another.
_REFERENCE = re.compile(
    r"<(https?://[^\s<>|]+)(?:\|[^<>]*)?>"
    r"|(https?://[^\s<>|]*[^\s<>|.,;:!?)])"
    r"|(?<![\w./+-])([\w.+-]+(?:/[\w.+-]*[\w+-])+(?:[#!][0-9]{1,12})?)"
)
_ORDER = re.compile(
    r"((hey|hi|ok|okay|yes|please|pls|now|go ahead and) )*(stamp|approve)"
    r"( (it|this|that))?( (the )?(pr|mr|pull request|merge request|request|one))?( (please|pls|now|thanks))*"
)
_QUESTION = re.compile(r"\b(qualif|eligib|stampable)|\b(would|will|can|could|should|why|is)\b.*\b(stamp|approv)")
_SHORT_QUESTION = re.compile(r"\b(stamp|approve)\b.*\?")
_ROSTER = re.compile(r"\b(roster|buddies)\b")


class Action(StrEnum):
    QUALIFY = "qualify"
    STAMP = "stamp"
    ROSTER = "roster"
    HELP = "help"


class Ask(NamedTuple):
    action: Action
    references: tuple[str, ...]
    """Links, and names such as `owner/name#7`."""


def read_ask(text: str) -> Ask:
    is_whole = len(text) <= _LONGEST
    # Only one mention is ours. With another left in, the order may be meant for someone else.
    text = _MENTION.sub(" ", text[:_LONGEST], count=1)
    references = tuple(html.unescape("".join(found)) for found in _REFERENCE.findall(text))
    words = " ".join(re.sub(r"[,.:!]", " ", _REFERENCE.sub(" ", text)).lower().split())
    if is_whole and _ORDER.fullmatch(words):
        return Ask(Action.STAMP, references)
    if _ROSTER.search(words) and "qualif" not in words:
        return Ask(Action.ROSTER, references)
    if _QUESTION.search(words) or _SHORT_QUESTION.search(words) or (references and words in ("", "?", "check")):
        return Ask(Action.QUALIFY, references)
    return Ask(Action.HELP, references)
