"""Searches for whole words, quickly enough to go through every file of a repository."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from agents.evidence.trees import Tree

_FEW = 20
"""Up to this many words are sought one by one. With more, it is quicker to split the text."""
_LARGEST_SEARCHED = 4_000_000
_WORD = re.compile(rb"[\w$\x80-\xff]+")
_SEPARATORS_TO_SPACES = bytes(byte if _WORD.match(bytes([byte])) else ord(" ") for byte in range(256))


def words_in(text: str) -> set[str]:
    return set(text.encode(errors="replace").translate(_SEPARATORS_TO_SPACES).decode().split())


def search_for(words: Collection[str]) -> Callable[[bytes], Iterator[str]]:
    """Return a function that yields those of the words that some content has, whole."""
    wanted = {word.encode(errors="replace"): word for word in words if word}
    plain = set(filter(_WORD.fullmatch, wanted)) if len(wanted) > _FEW else set()
    # The word comes first in each pattern, which lets the search skip ahead.
    patterns = [
        (word, re.compile(rb"%b(?<![\w$]%b)(?![\w$])" % (re.escape(word), re.escape(word))))
        for word in wanted.keys() - plain
    ]

    def search(data: bytes) -> Iterator[str]:
        for word, pattern in patterns:
            if (first := data.find(word)) >= 0 and pattern.search(data, first):
                yield wanted[word]
        if plain:
            yield from (wanted[word] for word in plain.intersection(data.translate(_SEPARATORS_TO_SPACES).split()))

    return search


def searched_content(tree: Tree, path: str) -> bytes:
    """Empty if the file is absent or very large."""
    return tree.content(path, _LARGEST_SEARCHED) or b""


def files_mentioning(tree: Tree, words: Collection[str], paths: Iterable[str]) -> list[str]:
    """Return those of the files that have any of the words, whole."""
    search = search_for(words)
    return [path for path in paths if any(search(searched_content(tree, path)))] if words else []


def files_by_word(tree: Tree, words: Collection[str], paths: Iterable[str]) -> dict[str, list[str]]:
    """Return the files that have each of the words, whole."""
    search = search_for(words)
    found: dict[str, list[str]] = {word: [] for word in words}
    for path in paths if words else ():
        for word in search(searched_content(tree, path)):
            found[word].append(path)
    return found
