"""Squashing a series of patches into one change, in which each file appears once."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from arbitration.change import Content, FileChange, FileStatus, Hunk, Step

# A line of the file so far: its sign and text, or a count of unchanged lines that no hunk has shown.
_Piece = str | int
_COMMIT_OR_FILE = re.compile(r"^(?:\x1b\[[0-9;]*m)?(?:(?:From|commit) ([0-9a-f]{40,64})\b|diff --git )", re.MULTILINE)
_LOG_DATE = re.compile(r"^commit [0-9a-f]{40,64}\b.*\n(?:\w+: .*\n)*?(?:Author)?Date: +(.+)", re.MULTILINE)


class OutOfOrder(Exception):
    """A file's patches do not apply one after another."""


def squash(files: Iterable[FileChange]) -> tuple[FileChange, ...]:
    by_path: dict[str, FileChange] = {}
    for file in files:
        earlier = None if file.status is FileStatus.COPIED else by_path.pop(file.base_path, None)
        if earlier is None:
            by_path[file.path] = file
        elif (file.status is FileStatus.ADDED) != (earlier.status is FileStatus.DELETED):
            raise OutOfOrder(file.path)
        elif not (earlier.status is FileStatus.ADDED and file.status is FileStatus.DELETED):
            by_path[file.path] = _combine(earlier, file)
    return tuple(sorted(by_path.values(), key=lambda file: file.path))


def steps_of(files: Sequence[FileChange], text: str) -> tuple[Step, ...]:
    """Split the series in `text` into commits; empty if folding its `files` loses no version of any."""
    paths = [path for file in files for path in file.paths]
    if len(set(paths)) == len(paths):
        return ()
    from email.utils import mktime_tz, parsedate_tz

    # A commit and its revert apply in either order, but read backwards they would hide what the first one adds.
    dates = [mktime_tz(date) for line in _LOG_DATE.findall(text) if (date := parsedate_tz(line))]
    if dates and dates[0] > dates[-1] and dates == sorted(dates, reverse=True):
        raise OutOfOrder(Counter(paths).most_common(1)[0][0])
    names, name, patches = [], "an earlier patch", 0
    for mark in _COMMIT_OR_FILE.finditer(text):
        if not mark[1]:
            names.append(name)
        elif mark[0].endswith(f"From {mark[1]}") or not text.startswith("From "):
            patches += 1
            name = f"commit {mark[1][:10]}" if mark[1].strip("0") else f"patch {patches}"
    if len(names) != len(files):
        names = ["an earlier patch"] * len(files)
    steps: list[tuple[str, dict[str, FileChange]]] = []
    for name, file in zip(names, files, strict=True):
        if not steps or steps[-1][0] != name or file.path in steps[-1][1]:
            steps.append((name, {}))
        steps[-1][1][file.path] = file
    return tuple(Step(name, tuple(by_path.values())) for name, by_path in steps)


def _combine(first: FileChange, second: FileChange) -> FileChange:
    path, old_path = second.path, None
    if second.status is FileStatus.DELETED:
        path, status = first.base_path, FileStatus.DELETED
    elif first.status in (FileStatus.ADDED, FileStatus.COPIED):
        status, old_path = first.status, first.old_path
    elif first.base_path != path:
        status, old_path = FileStatus.RENAMED, first.base_path
    else:
        status = FileStatus.MODIFIED
    headings = {hunk.old_start: hunk.heading for hunk in (*second.hunks, *first.hunks)}
    hunks = tuple(_to_hunks(_apply(_apply([], first), second), headings))
    was_unread = first.content not in (Content.TEXT, Content.SYMLINK)
    content = first.content if was_unread and second.content is Content.TEXT else second.content
    new_mode = None if status is FileStatus.DELETED else second.new_mode or first.new_mode
    return replace(first, path=path, status=status, old_path=old_path, hunks=hunks, content=content, new_mode=new_mode)


def _apply(pieces: list[_Piece], file: FileChange) -> list[_Piece]:
    pending, done, passed = pieces[::-1], [], 0

    def take(wanted: int) -> _Piece:
        """The next current line, or up to `wanted` unseen ones. Lines removed earlier are passed through."""
        while pending and isinstance(pending[-1], str) and pending[-1][0] == "-":
            done.append(pending.pop())
        piece = pending.pop() if pending else wanted
        if isinstance(piece, int) and piece > wanted:
            pending.append(piece - wanted)
            return wanted
        return piece

    for hunk in file.hunks:
        # A hunk that only adds names the line before it.
        lines_above = hunk.old_start - (1 if next(hunk.old_lines(), None) else 0)
        while passed < lines_above:
            piece = take(lines_above - passed)
            done.append(piece)
            passed += piece if isinstance(piece, int) else 1
        for line in hunk.lines:
            if line[0] == "+":
                done.append(line)
                continue
            piece, passed = take(1), passed + 1
            done += _after(piece, line, file.path)
    return done + pending[::-1]


def _after(piece: _Piece, line: str, path: str) -> list[str]:
    """What a line becomes when a later hunk keeps or removes it."""
    if isinstance(piece, int):
        return [line]
    if piece[1:] != line[1:]:
        raise OutOfOrder(path)
    if piece[0] == "+":
        return [piece] if line[0] == " " else []
    return [line]


def _to_hunks(pieces: list[_Piece], headings: dict[int, str]) -> Iterator[Hunk]:
    old = new = 1
    run: list[str] = []
    for piece in (*pieces, 0):
        if isinstance(piece, str):
            run.append(piece)
            continue
        if any(line[0] != " " for line in run):
            has_old = any(line[0] != "+" for line in run)
            yield Hunk(old if has_old else old - 1, new, tuple(run), headings.get(old, ""))
        old += piece + sum(line[0] != "+" for line in run)
        new += piece + sum(line[0] != "-" for line in run)
        run = []
