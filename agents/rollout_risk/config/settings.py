"""A config file as a flat list of settings, so that order, comments and layout make no difference."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from agents.evidence.documents import Document, KeyPath, ParseError, format_of, parse_all
from agents.rollout_risk.config.recognise import Role, role_of

ANONYMOUS_ITEM = "[]"
DATA_FIELDS = ("data", "stringData", "binaryData")
_ITEM_NAMES = ("name", "id", "job_name")  # Not `key`: its value may be a secret, and names are shown.
_VARIABLE = re.compile(r"([A-Za-z_][\w.-]*)=(.*)", re.DOTALL)
_VARIABLE_LISTS = tuple((name, ANONYMOUS_ITEM) for name in ("env", "environment", "variables", "literals"))
_PROFILE_KEYS = ("spring.config.activate.on-profile", "spring.profiles")

Key = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Source:
    """The document that a setting is in."""

    document: Document
    role: Role
    scope: str
    """Tells it from others in its file: a Kubernetes object's kind and name, or a Spring profile."""

    @property
    def kind(self) -> str:
        return str(self.document.get("kind") or "") if self.role is Role.KUBERNETES else ""


@dataclass(frozen=True, slots=True)
class Setting:
    key: Key
    """List items appear as `[their name]`, or `[]` if they have none, because their positions shift."""
    value: Any
    """A scalar, or None for an empty value, mapping or list."""
    source: Source = field(compare=False)
    position: KeyPath = field(compare=False)

    @property
    def name(self) -> str:
        """What the value is called: for `{name: DEBUG, value: x}` in a list, that is `DEBUG`."""
        named = [part for part in self.key if part != ANONYMOUS_ITEM] or [""]
        return (named[-2] if named[-1] == "value" and len(named) > 1 else named[-1]).strip("[]")

    @property
    def text(self) -> str:
        """The value as compared: quoting a number or a boolean is not a change."""
        text = "" if self.value is None else str(self.value).strip()
        return text.lower() if text in ("True", "False", "TRUE", "FALSE") else text

    @property
    def is_sops_metadata(self) -> bool:
        top = self.key[0] if self.key else ""
        return top in ("sops", "_public_key") or top.startswith(("sops_", "DOTENV_PUBLIC_KEY"))

    def line(self, depth: int | None = None) -> int:
        return self.source.document.line_of(self.position[:depth])


def show(key: Key) -> str:
    return ".".join(key).replace(".[", "[")


def flatten(path: str, documents: Iterable[Document]) -> list[Setting]:
    settings: list[Setting] = []
    for document in (item for whole in documents for item in _list_items(whole)):
        role = role_of(path, document)
        if role is not Role.SPECIFICATION:
            source = Source(document, role, _scope(document, role))
            found = _walk(source, document.data, (), ())
            settings += (inner for each in found for inner in _embedded(each)) if source.kind == "ConfigMap" else found
    return settings


class _Item(Document):
    """One object of a Kubernetes `List`."""

    def __init__(self, parent: Document, index: int) -> None:
        super().__init__(parent.get("items", index))
        self._parent, self._index = parent, index

    def line_of(self, path: KeyPath) -> int:
        return self._parent.line_of(("items", self._index, *path))


def _list_items(document: Document) -> list[Document]:
    items = document.get("items")
    if document.get("kind") == "List" and isinstance(items, list):
        return [_Item(document, index) for index in range(len(items))]
    return [document]


def _scope(document: Document, role: Role) -> str:
    if role is Role.KUBERNETES:
        return f"{document.get('kind') or ''}/{document.get('metadata', 'name') or ''}".strip("/")
    profiles = (document.get(key) or document.get(*key.split(".")) for key in _PROFILE_KEYS)
    return next((profile for profile in profiles if isinstance(profile, str)), "")


def _walk(source: Source, value: Any, key: Key, position: KeyPath) -> Iterator[Setting]:
    if isinstance(value, str) and key[-2:] in _VARIABLE_LISTS and (variable := _VARIABLE.fullmatch(value)):
        yield Setting((*key[:-1], variable[1]), variable[2].strip("\"'"), source, position)
    elif not isinstance(value, dict | list):
        yield Setting(key, value, source, position)
    elif not value:
        yield Setting(key, None, source, position)
    else:
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            part = step if isinstance(step, str) else _item_name(child)
            yield from _walk(source, child, (*key, part), (*position, step))


def _embedded(setting: Setting) -> list[Setting]:
    """The settings of a whole file held in a ConfigMap, placed at the line that names the file."""
    if setting.key[:1] == ("data",) and (format := format_of(setting.name)):
        with suppress(ParseError):
            documents = parse_all(str(setting.value or ""), format)
            inner = [each for doc in documents for each in _walk(setting.source, doc.data, setting.key, ())]
            return [replace(each, position=setting.position) for each in inner] or [setting]
    return [setting]


def _item_name(item: Any) -> str:
    names = (item.get(name) for name in _ITEM_NAMES) if isinstance(item, dict) else ()
    return next((f"[{name}]" for name in names if isinstance(name, str)), ANONYMOUS_ITEM)
