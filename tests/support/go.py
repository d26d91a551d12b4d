"""The Go toolchain, which is optional on a developer's machine and required in CI."""

import os
import shutil
import subprocess

import pytest

# Read at import: by the time that a test runs, the environment is cleared.
_OUTER = dict(os.environ)


def go_environment():
    if shutil.which("go") is None:
        (pytest.fail if _OUTER.get("CI", "").lower() == "true" else pytest.skip)("Go is not installed.")
    # The usual build cache, because compiling the standard library takes longer than all of these tests.
    cache = subprocess.check_output(["go", "env", "GOCACHE"], env=_OUTER | {"GOTOOLCHAIN": "local"}, text=True)
    return {"GOCACHE": cache.strip(), "GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
