"""Secrets files in none of the config formats: Terraform variables, and files that hold one bare value."""

from agents.evidence.credentials import is_secret_key
from agents.evidence.documents import Document
from agents.evidence.documents.fragments import read_fragment
from agents.evidence.secret_shapes import looks_generated
from arbitration.change import Line
from arbitration.paths import extension_of, is_secrets_path, name_of


def is_unformatted_secrets(path: str) -> bool:
    return extension_of(path) in ("tfvars", "txt", "") and not name_of(path).startswith(".") and is_secrets_path(path)


def read_unformatted(path: str, lines: list[Line]) -> list[Document]:
    if extension_of(path) == "tfvars":
        return [read_fragment(lines)]
    name, filled = name_of(path).removesuffix(".txt"), [line for line in lines if line.text.strip()]
    if len(filled) != 1 or len(filled[0].text.split()) != 1:
        return []
    value = filled[0].text.strip()
    is_secret = is_secret_key(name) or looks_generated(value, 16)
    return [Document({name: value}, lambda: {(name,): filled[0].number})] if is_secret else []
