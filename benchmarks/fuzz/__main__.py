"""Feeds damaged files to each parser, and reports crashes and stalls. The same seed gives the same inputs."""

import argparse
import json
import random
import signal
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.rollout_risk.infra.terraform.hcl import parse
from benchmarks.fuzz.targets import Target, targets

_STALL_SEC = 2


class _Stall(BaseException):
    """Not an `Exception`, which readers catch."""


def _stall(*_: object) -> None:
    raise _Stall


def _fuzz(name: str, target: Target, seconds: float, seed: int, keep: Path | None) -> int:
    (make, run), chance = target, random.Random(seed)
    found: set[str] = set()
    runs, end = 0, time.process_time() + seconds
    with TemporaryDirectory() as scratch:
        while time.process_time() < end:
            files, runs = make(chance), runs + 1
            signal.setitimer(signal.ITIMER_VIRTUAL, _STALL_SEC)
            try:
                run(files, Path(scratch))
            except (Exception, _Stall) as error:
                frames = traceback.extract_tb(error.__traceback__)
                ours = next(frame for frame in reversed(frames) if _is_ours(frame.filename))
                if (place := f"{type(error).__name__} at {ours.filename}:{ours.lineno}") not in found:
                    found.add(place)
                    print(f"  {name}-{runs}: {place}: {str(error)[:100]!r}", flush=True)
                    if keep:
                        (keep / f"{name}-{runs}.json").write_text(json.dumps(files, indent=1))
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(f"{name}: {runs:,} inputs, {len(found)} findings", flush=True)
    return len(found)


def _is_ours(file: str) -> bool:
    return file != __file__ and "site-packages" not in file and Path(file).is_relative_to(Path(__file__).parents[2])


def main() -> None:
    known = targets()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(known)}")
    parser.add_argument("--seconds", type=float, default=5, help="of CPU, for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the inputs that fail")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    parse("warm.tf", "")  # The first use builds a parser, which would count as a stall.
    signal.signal(signal.SIGVTALRM, _stall)
    found = [_fuzz(name, known[name], options.seconds, options.seed, options.keep) for name in options.names or known]
    raise SystemExit(any(found))


if __name__ == "__main__":
    main()
