"""The Go toolchain, which is optional on a developer's machine and required in CI."""

import os
import subprocess

from tests.support.programs import program

# Read at import: by the time that a test runs, the environment is cleared.
_OUTER = dict(os.environ)


def go_environment():
    # The usual build cache, because compiling the standard library takes longer than all of these tests.
    cache = subprocess.check_output([program("go"), "env", "GOCACHE"], env=_OUTER | {"GOTOOLCHAIN": "local"}, text=True)
    offline = {"GOCACHE": cache.strip(), "GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    return offline | {"GOFLAGS": "-ldflags=-w", "GOGC": "400"}  # Both shorten a build, and keep the cache valid.
