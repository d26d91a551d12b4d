"""Small random damage to a sound file."""

import random
import re

_PIECES = (
    *"\"'`\\[]{}()<>*?!^#@:;,=|&%$/.-+ \t\r\n\0\f",
    *("", "\r\n", "\u00a0", "\u2028", "\ufeff", "\u00b2", "\u0663", "\u0130", "\U0001f600", "**", "--", "/*", "$$"),
    *("-1", "0", "9" * 5000, "1e999", "nan", "null", "true", "[]", "{}", "[[]]", '{"a": {}}', "&a", "*a", "<<", "!t"),
    *("\\ud800", "\\377", "\\x", "{{", "${", "${{", "../", "http://[", "@@ -1 +1 @@", "---", "/dev/null"),
)  # fmt: skip
_TOKEN = re.compile(r'"[^"\n]*"|\w+|\s+|.', re.DOTALL)


def mutate(text: str, chance: random.Random) -> str:
    for _ in range(chance.randint(1, 3)):
        by_line = chance.random() < 0.3
        parts = (text.splitlines(keepends=True) if by_line else _TOKEN.findall(text)) or [""]
        at, roll = chance.randrange(len(parts)), chance.random()
        if roll < 0.15:
            del parts[at]
        elif roll < 0.3:
            parts.insert(at, chance.choice(parts))
        elif roll < 0.35:
            del parts[at:]
        elif roll < 0.4:  # Long runs find the patterns that take more than linear time.
            piece = chance.choice((parts[at], chance.choice(_PIECES)))
            parts.insert(at, piece * (20_000 // max(len(piece), 1) // (20 if by_line else 1)))
        elif roll < 0.6:
            parts.insert(at, chance.choice(_PIECES))
        elif by_line and (key := re.match(r"[^:=]*[:=]", parts[at])):
            parts[at] = f"{key[0]} {chance.choice(_PIECES)}\n"
        else:
            parts[at] = chance.choice(_PIECES)
        text = "".join(parts)
    return text
