"""The installed `analyzer` command, run as a user would run it."""

import json
import os
import subprocess
import sys
from pathlib import Path

ANALYZER = str(Path(sys.executable).with_name("analyzer"))
_PATH = os.environ["PATH"]


def clean_environment(home):
    return {
        "PATH": _PATH,
        "HOME": str(home),
        "SSL_CERT_DIR": str(home),  # Or each HTTP client would parse the system's certificates.
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "Test Author",
        "GIT_AUTHOR_EMAIL": "author@example.invalid",
        "GIT_COMMITTER_NAME": "Test Committer",
        "GIT_COMMITTER_EMAIL": "committer@example.invalid",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
    }


def analyzer(*arguments, cwd=None, env=None, stdin=b""):
    done = subprocess.run(
        [ANALYZER, *map(str, arguments)], cwd=cwd, env=os.environ | (env or {}), input=stdin, capture_output=True
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


def report(*arguments, **options):
    done = analyzer("analyze", "--format", "json", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def agent_of(report, name):
    return next(agent for agent in report["agents"] if agent["agent"] == name)


def assert_input_error(done, *phrases):
    assert (done.returncode, done.stdout) == (2, "")
    assert len(done.stderr.splitlines()) == 1, done.stderr
    for phrase in phrases:
        assert phrase in done.stderr
