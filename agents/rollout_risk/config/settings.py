"""A config file as a flat list of settings, so that order, comments and layout make no difference."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from agents.evidence.documents import Document, KeyPath

ANONYMOUS_ITEM = "[]"
_ITEM_NAMES = ("name", "id", "key", "job_name")

Key = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Setting:
    key: Key
    """List items appear as `[their name]`, or `[]` if they have none, because their positions shift."""
    value: Any
    """A scalar, or None for an empty value, mapping or list."""
    document: Document = field(compare=False)
    position: KeyPath = field(compare=False)

    @property
    def name(self) -> str:
        """What the value is called: for `{name: DEBUG, value: x}` in a list, that is `DEBUG`."""
        named = [part for part in self.key if part != ANONYMOUS_ITEM] or [""]
        return named[-2].strip("[]") if named[-1] == "value" and len(named) > 1 else named[-1]

    @property
    def text(self) -> str:
        """The value as compared: quoting a number or a boolean is not a change."""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        return "" if self.value is None else str(self.value)

    def line(self, depth: int | None = None) -> int:
        return self.document.line_of(self.position[:depth])


def show(key: Key) -> str:
    return ".".join(key).replace(".[", "[")


def flatten(documents: Iterable[Document]) -> list[Setting]:
    return [setting for document in documents for setting in _walk(document, document.data, (), ())]


def _walk(document: Document, value: Any, key: Key, position: KeyPath) -> Iterator[Setting]:
    if not isinstance(value, dict | list):
        yield Setting(key, value, document, position)
    elif not value:
        yield Setting(key, None, document, position)
    else:
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            part = step if isinstance(step, str) else _item_name(child)
            yield from _walk(document, child, (*key, part), (*position, step))


def _item_name(item: Any) -> str:
    names = (item.get(name) for name in _ITEM_NAMES) if isinstance(item, dict) else ()
    return next((f"[{name}]" for name in names if isinstance(name, str)), ANONYMOUS_ITEM)
