"""A change from the bytes of a patch file, in whichever form and encoding it was saved."""

import codecs
import re

from agents.evidence.documents import ParseError
from arbitration.change import Change
from arbitration.text import decode, split_lines, wide_encoding
from releaseguard.changes.diff_json import parse_diff_json
from releaseguard.changes.hunks import PatchError
from releaseguard.changes.series import fold
from releaseguard.changes.unified import parse_unified
from releaseguard.errors import InputError

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_JSON_START = re.compile(r"\s*(\{|\[\s*([{\]]|$))")


def patch_change(data: bytes, source: str) -> Change:
    """`source` names the patch in messages."""
    if encoding := wide_encoding(data):
        data = data.decode(encoding, errors="replace").encode()
    # File names keep their bytes; each hunk line is decoded by itself.
    text = data.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")
    if not text.strip():
        # A `git diff` that failed prints nothing too, so this must not pass as a clean change.
        raise InputError(f"The patch {source} is empty. Check the command that produced it.")
    try:
        if _JSON_START.match(text):
            return Change(fold(parse_diff_json(decode(data))))
        files = list(parse_unified(split_lines(_COLOUR.sub("", text) if text.startswith("\x1b[") else text)))
    except (ParseError, PatchError) as error:
        raise InputError(f"The patch {source} is broken at {error}. Correct it, or produce it again.") from None
    if not files:
        raise InputError(f"{source} is not a unified diff or a diff.json. Produce one with `git diff` or `diff -u`.")
    return Change(fold(files))
