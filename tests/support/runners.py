"""act and gitlab-ci-local, running jobs on this machine with no container and no network."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.command import ANALYZER
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
_WHEEL = "releaseguard-0-py3-none-any.whl"
_BACKEND = f"""\
import shutil

def build_wheel(folder, *_, **__):
    shutil.copy("{_WHEEL}", folder)
    return "{_WHEEL}"
"""
# The jobs' `python3`: new enough, whatever the system's is. An environment borrows our pip, to save seconds.
_PYTHON = """\
#!/bin/sh
case "$*" in "-I -m venv "*) ;; *) exec '{python}' "$@" ;; esac
'{python}' "$@" --without-pip || exit
for folder; do :; done
for packages in "$folder"/lib/python*/site-packages; do ln -s '{pip}' "$packages/pip"; done
"""
# What the published actions do, with $STORE for the forge's storage.
_ACTIONS = {
    "actions/cache/restore": 'if [ -d "$STORE/cache" ]; then cp -r "$STORE/cache" "$TARGET"; fi',
    "actions/cache/save": 'cp -r "$TARGET" "$STORE/cache"',
    "actions/upload-artifact": 'cp "$TARGET" "$STORE/"',
}
_VERSIONS = {"actions/cache": ("v4", "v5"), "actions/upload-artifact": ("v3-node20", "v6")}


def quick_source(folder):
    """A source that pip installs in a moment, whose `analyzer` is the one under test."""
    folder.mkdir()
    shutil.copy(ROOT / "action.yml", folder)
    (folder / "constraints.txt").touch()
    (folder / "backend.py").write_text(_BACKEND)
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    (folder / "pyproject.toml").write_text(build)
    files = {
        "launch.py": f"import os, sys\ndef main(): os.execv({ANALYZER!r}, [{ANALYZER!r}, *sys.argv[1:]])\n",
        "releaseguard-0.dist-info/entry_points.txt": "[console_scripts]\nanalyzer = launch:main\n",
        "releaseguard-0.dist-info/METADATA": "Metadata-Version: 2.1\nName: releaseguard\nVersion: 0\n",
        "releaseguard-0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "releaseguard-0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / _WHEEL, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return folder


class Runner:
    """Runs the CI files of a checkout. Artifacts and caches of Actions end up in `store`."""

    def __init__(self, folder, checkout):
        self.checkout, self.store, self._folder = checkout, folder / "store", folder
        self.store.mkdir()
        self.source = quick_source(folder / "source")
        self.variables = {
            "PIP_NO_INDEX": "1",
            "STORE": self.store,
            "ANTHROPIC_BASE_URL": os.environ["ANTHROPIC_BASE_URL"],
        }

    def act(self, event, payload, env, *flags, token="made-up"):
        (event_file := self._folder / "event.json").write_text(json.dumps(payload))
        command = [program("act"), event, "--eventpath", event_file, "--platform", "ubuntu-latest=-self-hosted"]
        command += ["--no-cache-server", "--action-offline-mode", "--container-daemon-socket", "-"]
        command += ["--var", f"RG_SOURCE={self.source}", "--secret", f"GITHUB_TOKEN={token}"]
        command += [*self._local_actions(), *flags]
        command += [f"--env={name}={value}" for name, value in (self.variables | env).items()]
        return self._run(command, {"ACT_DISABLE_VERSION_CHECK": "1"})

    def gitlab(self, job, env):
        program("rsync")
        command = [program("gitlab-ci-local"), "--force-shell-executor", "--shell-isolation"]
        # For a job with an image, it would name the container's folder.
        folder = self.checkout / ".gitlab-ci-local/builds" / job
        variables = self.variables | {"RG_SOURCE": self.source, "CI_PROJECT_DIR": folder} | env
        command += [f"--variable={name}={value}" for name, value in variables.items()]
        return self._run(command, {"TMPDIR": str(self._folder)})

    def _local_actions(self):
        for name, script in _ACTIONS.items():
            step = {"shell": "bash", "run": script, "env": {"TARGET": "${{ inputs.path }}"}}
            action = {"name": name, "inputs": {"path": {}}, "runs": {"using": "composite", "steps": [step]}}
            (self._folder / name).mkdir(parents=True, exist_ok=True)
            (self._folder / name / "action.yml").write_text(json.dumps(action))
        places = {f"{name}@{tag}": self._folder / name for name, tags in _VERSIONS.items() for tag in tags}
        places["tools/releaseguard@v1"] = self.source
        return [f"--local-repository={name}={place}" for name, place in places.items()]

    def _run(self, command, env):
        (python := self._folder / "bin/python3").parent.mkdir(exist_ok=True)
        pip = Path(importlib.util.find_spec("pip").origin).parent
        python.write_text(_PYTHON.format(python=sys.executable, pip=pip))
        python.chmod(0o755)
        path = os.pathsep.join((str(python.parent), str(Path(sys.executable).parent), os.environ["PATH"]))
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=self.checkout, env=os.environ | env | {"PATH": path}, **options)
