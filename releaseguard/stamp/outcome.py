"""How every run ends, even one that crashes: with a bundle and a report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from arbitration.findings import Finding
from arbitration.stamp.case import Case
from releaseguard.errors import InputError, ServiceError, describe_crash
from releaseguard.files import write_text
from releaseguard.stamp.bundle import render_bundle


@dataclass
class Run:
    """Keep `case` up to date as facts arrive."""

    case: Case = field(default_factory=Case)
    more: dict[str, object] = field(default_factory=dict)
    """Further keys for the bundle."""
    actions: list[str] = field(default_factory=list)
    """What was done on the forge, in order: `approved`, `kept`, `withdrew`, `commented`, `unlabelled`."""
    findings: Sequence[Finding] = ()
    """Those listed in roster mode's approval."""


@contextmanager
def recorded_run(bundle: Path | None) -> Iterator[Run]:
    run = Run()

    def save(case: Case) -> None:
        if bundle:
            write_text(bundle, render_bundle(case, actions=run.actions, **run.more), "--output-json")

    # Written first, so that a bad path stops the run before it acts, and a killed run leaves no earlier verdict.
    if bundle and not bundle.is_fifo() and bundle.absolute().parts[1:2] != ("dev",):  # A stream gets one bundle.
        save(Case(failure="The run did not finish."))
    try:
        yield run
    except BaseException as error:
        run.case = replace(run.case, failure=describe_failure(error), dry_run=False)
        raise
    finally:
        save(run.case)


def describe_failure(error: BaseException) -> str:
    if isinstance(error, InputError | ServiceError):
        return str(error)
    return describe_crash(error) if isinstance(error, Exception) else "The run was interrupted."
