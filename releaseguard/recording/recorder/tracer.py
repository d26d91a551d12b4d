"""The trace function. It is our own because a line is filed under the frames above it, which coverage.py forgets."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from .project import Project
from .scopes import LINE_BITS, Scope, Scopes

Trace = Callable[[FrameType, Any, Any], Any]

_FUNCTION = 0x1  # CO_OPTIMIZED: module and class bodies lack it.


class Tracer:
    def __init__(self, project: Project, scopes: Scopes, nested: bool) -> None:
        """Without `nested`, every line goes to the outermost scope."""
        self._project, self._scopes, self._nested = project, scopes, nested
        self.loaded: set[int] = set()
        self._on_call = self._dispatcher()

    @property
    def running(self) -> bool:
        current = sys.gettrace()
        return current is self._on_call or isinstance(current, _Both)

    def resume(self) -> None:
        """Start tracing, beside any tracer that is there, such as coverage.py's."""
        if not self.running:
            theirs = sys.gettrace()
            sys.settrace(_Both(self._on_call, theirs) if theirs else self._on_call)
        starter = getattr(threading, "_trace_hook", None)
        if starter is not self._on_call and not isinstance(starter, _InNewThreads):
            threading.settrace(_InNewThreads(self._on_call, starter) if starter else self._on_call)

    def pause(self) -> None:
        if self.running:
            sys.settrace(getattr(sys.gettrace(), "theirs", None))

    def _dispatcher(self) -> Trace:
        files: dict[object, Trace | None] = {None: None}

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            # Not `f_code`, which raises an audit event: this runs for every call in the process.
            try:
                enter = files[frame.f_globals.get("__file__")]
            except KeyError:
                name = frame.f_globals["__file__"]
                number = self._project.number_of(name)
                enter = files[name] = None if number is None else self._file_tracer(number)
            except TypeError:
                return None
            return enter and enter(frame, event, argument)

        return on_call

    def _file_tracer(self, number: int) -> Trace:
        scopes, base, nested = self._scopes, number << LINE_BITS, self._nested
        keepers = self._project.keepers(number) if nested else {}

        def on_line(frame: FrameType, event: str, _: Any) -> Any:
            if event == "line":
                scopes.add(base + frame.f_lineno)
            return on_line

        def enter(frame: FrameType, event: str, _: Any) -> Any:
            code = frame.f_code
            if code.co_filename[:1] == "<":  # Generated with the module's globals, as by dataclasses.
                return None
            if code.co_flags & _FUNCTION:
                if code.co_firstlineno in keepers and code.co_name[0] != "<":
                    return self._keeper_tracer(frame, base, keepers[code.co_firstlineno])
            elif code.co_name == "<module>":
                scopes.owner().seen.add(base)
                if nested:
                    return self._statement_tracer(base)
            elif nested and frame.f_back and not frame.f_back.f_code.co_flags & _FUNCTION:
                return self._statement_tracer(base)
            return on_line

        return enter

    def _keeper_tracer(self, frame: FrameType, base: int, holder: str) -> Trace:
        scopes = self._scopes
        key = "object" if holder else "keeper", base + frame.f_code.co_firstlineno
        total = scopes.kept_on(key, frame.f_locals.get(holder)) if holder else None
        scope = scopes.open(key)

        def on_event(frame: FrameType, event: str, _: Any) -> Any:
            if event == "line":
                scopes.add(base + frame.f_lineno)
            elif event == "return":
                scopes.close(scope, total)
            return on_event

        return on_event

    def _statement_tracer(self, base: int) -> Trace:
        scopes = self._scopes
        scope: Scope | None = None

        def on_event(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal scope
            if scope and event != "exception":
                scopes.close(scope)
            if event == "line":
                self.loaded.add(base + frame.f_lineno)
                if (owner := scopes.owner()).key[0] in ("test", "fixture"):
                    owner.seen.add(base + frame.f_lineno)
                scope = scopes.open(("statement", base + frame.f_lineno))
            return on_event

        return on_event


class _Both:
    """One thread has one trace function, so this one feeds two."""

    def __init__(self, ours: Trace, theirs: Trace) -> None:
        self.ours, self.theirs = ours, theirs

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        theirs = self.theirs(frame, event, argument)
        if (current := sys.gettrace()) is not self:  # coverage.py installs itself again whenever it is called.
            self.theirs = current or self.theirs
            sys.settrace(self)
        ours = self.ours(frame, event, argument)
        if not (ours and theirs):
            return ours or theirs

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            theirs(frame, event, argument)
            ours(frame, event, argument)
            return on_event

        return on_event


class _InNewThreads:
    def __init__(self, ours: Trace, starter: Trace) -> None:
        self._ours, self._starter = ours, starter

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        both = _Both(self._ours, self._starter)
        sys.settrace(both)
        return both(frame, event, argument)
