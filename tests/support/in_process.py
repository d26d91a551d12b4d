"""The `analyzer` command inside the test's own process, which saves its start-up."""

import signal
from contextlib import chdir
from types import SimpleNamespace

from click.testing import CliRunner

from releaseguard import cli


def analyzer(*arguments, cwd=None, env=None):
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with chdir(cwd or "."):
            done = CliRunner().invoke(cli.analyzer, list(map(str, arguments)), env=env, catch_exceptions=False)
    finally:
        signal.signal(signal.SIGTERM, handler)
    return SimpleNamespace(returncode=done.exit_code, stdout=done.stdout, stderr=done.stderr)
