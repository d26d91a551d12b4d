"""Taking secrets out of text so that they are never repeated."""

import re
from collections.abc import Iterator

from agents.evidence.credentials import assigned, in_urls, self_evident
from agents.evidence.credentials import is_secret_key as is_secret_key
from agents.evidence.secret_shapes import looks_generated
from arbitration.change import Hunk
from arbitration.paths import extension_of, is_code

REDACTED = "[redacted]"

# One line of a key, seen without its header: a long run of base64, or a line that holds nothing else.
_BASE64 = re.compile(r"""[A-Za-z0-9+/]{64,}+={0,2}|^[ \t"']*+([A-Za-z0-9+/]{16,}+={0,2})(?:\\n)?[ "',+]*+$""", re.M)
_SECRET_DATA = re.compile(r"\s*(data|stringData):\s*$")
_ALL_VALUES_SECRET = re.compile(r'"kind": ?"Secret"|stringData"?: ?\{|secretGenerator:|literals:|ENC\[AES256_GCM')
_VALUE = re.compile(r"(?<=[:=]).+")
_BLOCK_HEADER = re.compile(r"[\s-]*+([\w.-]++):\s*+[|>][-+]?\s*$")
_YAML_KEY = re.compile(r"\s*+(?:[\w.-]++:\s++)?")


def redact(text: str, path: str = "") -> str:
    """Replace credentials in some text of a file, keeping its lines. Placeholders go too: this errs on hiding."""
    pieces, position = [], 0
    for start, end in sorted(_secret_spans(text, path)):
        if start >= position:
            pieces += [text[position:start], "\n".join(row and REDACTED for row in text[start:end].split("\n"))]
        elif end > position:
            pieces.append("\n" * text.count("\n", position, end))
        position = max(position, end)
    return "".join((*pieces, text[position:]))


def redact_hunk(hunk: Hunk, path: str) -> list[str]:
    """A hunk's lines, signs kept. Also hides what only the lines above mark as secret, such as a Secret's data."""
    sides = {}
    all_secret = not is_code(path) and any(map(_ALL_VALUES_SECRET.search, (hunk.heading, *hunk.lines)))
    for sign, lines in (("-", hunk.old_lines()), ("+", hunk.new_lines())):
        texts = [line.text for line in lines]
        if all_secret:
            texts = [_VALUE.sub(REDACTED, text, count=1) for text in texts]
        if extension_of(path) in ("yaml", "yml"):
            texts = list(_hide_blocks([hunk.heading, *texts]))[1:]
        sides[sign] = iter(redact("\n".join(texts), path).split("\n"))
    shown = []
    for sign in (line[0] for line in hunk.lines):
        versions = [next(side) for own, side in sides.items() if sign in (own, " ")]
        shown.append(sign + next((text for text in versions if REDACTED in text), versions[0]))
    return shown


def _secret_spans(text: str, path: str) -> Iterator[tuple[int, int]]:
    for credential in (*self_evident(text), *in_urls(text), *assigned(text, path)):
        yield credential.start, credential.end
    for match in _BASE64.finditer(text):
        run = match[match.lastindex or 0]
        # Digests and commit ids are of one case, and no secret.
        if run not in (run.lower(), run.upper()) and (run.endswith("=") or looks_generated(run)):
            yield match.span(match.lastindex or 0)


def _hide_blocks(lines: list[str]) -> Iterator[str]:
    """Hide YAML values nested under a secret's name, and under `data` unless the lines show it is a ConfigMap's."""
    block_indent, kind = None, ""
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if block_indent is not None and line.strip() and indent > block_indent:
            key = _YAML_KEY.match(line)
            yield (key[0] if key else "") + REDACTED
            continue
        if line.lstrip().startswith(("kind:", "---")):
            kind = line
        if line.strip():
            header = _BLOCK_HEADER.match(line)
            opens = is_secret_key(header[1]) if header else _SECRET_DATA.match(line) and "ConfigMap" not in kind
            block_indent = indent if opens else None
        yield line
