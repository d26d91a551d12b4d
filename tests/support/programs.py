"""Outside programs, which are optional on a developer's machine and required in CI."""

import os
import shutil

import pytest

# Read at import: by the time that a test runs, the environment is cleared.
_IN_CI = os.environ.get("CI", "").lower() == "true"


def unavailable(reason):
    (pytest.fail if _IN_CI else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"`{name}` is not on PATH")
