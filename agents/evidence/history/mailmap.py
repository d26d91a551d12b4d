"""`.mailmap`, as git reads it. libgit2 rejects a whole file for one empty address, and minds case."""

import re
from collections.abc import Callable
from functools import lru_cache

from agents.evidence.history.records import Person

_ENTRY = re.compile(r"^(?!#)([^<\n]*)<([^>\n]+)>(?:([^<\n]*)<([^>\n]*)>)?", re.MULTILINE)


@lru_cache(maxsize=2)
def read_mailmap(text: str) -> Callable[[Person], Person]:
    proper: dict[tuple[str, str], Person] = {}
    for entry in _ENTRY.finditer(text):
        name, email, old_name, old_email = entry.groups()
        if old_email is None:
            email, old_name, old_email = "", "", email
        key = (old_name.strip().lower(), old_email.lower())
        earlier = proper.get(key, Person("", ""))
        proper[key] = Person(name.strip() or earlier.name, email or earlier.email)

    def identify(person: Person) -> Person:
        email = person.email.lower()
        found = proper.get((person.name.lower(), email)) or proper.get(("", email))
        return Person(found.name or person.name, found.email or person.email) if found else person

    return identify
