"""A change from the bytes of a patch file, in whichever form and encoding it was saved."""

import re
from dataclasses import replace

from agents.evidence.documents import ParseError
from arbitration.change import Change, Content, FileChange
from arbitration.text import NUL_ADVICE, decode, split_lines
from releaseguard.changes.diff_json import parse_diff_json
from releaseguard.changes.hunks import PatchError
from releaseguard.changes.series import OutOfOrder, squash, steps_of
from releaseguard.changes.unified import is_cut_between_files, parse_unified
from releaseguard.system.errors import InputError

_COLOUR = re.compile(r"\x1b(?:\[[0-9;:]*[mK]|\(B)")
# No line of a patch or of JSON begins with an escape, so elsewhere one is the changed file's own.
_COLOURED_LINE = re.compile(rf"^{_COLOUR.pattern}", re.MULTILINE)
_FENCED = re.compile(r"(\s*+)(`{3,}+|~{3,}+)[^\n]*+(\n.*\n)\2\s*+", re.DOTALL)
_JSON_START = re.compile(r"(?:\s|//[^\n]*+|/\*.*?\*/)*+(\{|\[\s*+([{\]]|/[/*]|$))", re.DOTALL)
_JSON_ENTRY = re.compile(r"""(old|new)_path["'\u201d]?\s*:""")


def patch_change(data: bytes, source: str) -> Change:
    """Parse a unified diff or a `diff.json` into a change. `source` names the patch in messages."""
    text = _as_produced(decode(data))
    if not text.strip():
        # A `git diff` that failed prints nothing too, so this must not pass as a clean change.
        raise InputError(f"The patch {source} is empty. Check the command that produced it.")
    try:
        files = list(parse_diff_json(text)) if _JSON_START.match(text) else _unified(text, source)
        return Change(squash(files), steps=steps_of(files, text))
    except (ParseError, PatchError) as error:
        raise InputError(f"The patch {source} is broken at {error}. Correct it, or produce it again.") from None
    except OutOfOrder as path:
        raise InputError(
            f"The patch {source} changes {path} several times, in an order that does not apply. "
            "Use `git diff BASE...HEAD`, or add --reverse to `git log -p`."
        ) from None


def _as_produced(text: str) -> str:
    """Take off a terminal's colours and a Markdown fence around the whole. Line numbers stay as they are."""
    if _COLOURED_LINE.search(text):
        text = _COLOUR.sub("", text)
    return fenced[1] + fenced[3] if (fenced := _FENCED.fullmatch(text)) else text


def _unified(text: str, source: str) -> list[FileChange]:
    lines = split_lines(text)
    files = list(parse_unified(lines))
    if not files and "\0" in text:
        raise InputError(f"The patch {source} is not a unified diff: {NUL_ADVICE}.")
    if not files and _JSON_ENTRY.search(text):
        raise InputError(
            f"The patch {source} looks like a diff.json, but has other text before its entries, such as a title or a "
            "`#` comment. Keep only the list, from `[` to `]`."
        )
    if not files:
        raise InputError(f"The patch {source} is not a unified diff or a diff.json. Use `git diff` or `diff -u`.")
    if is_cut_between_files(lines, len(files)):
        files[-1] = replace(files[-1], content=Content.CUT_OFF)
    return files
