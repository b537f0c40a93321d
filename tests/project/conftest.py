import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Project:
    """A fresh copy of the project, run as a user runs it."""

    def __init__(self, path, python=sys.executable):
        self.path, self.interpreter = path, python
        path.mkdir(exist_ok=True)
        self.python("-m", "spacy_nested_ner", "init", ".")
        self.model = path / "training/model-best"

    def python(self, *arguments, **environment):
        done = subprocess.run(
            [self.interpreter, *map(str, arguments)],
            cwd=self.path,
            env={**os.environ, "OMP_NUM_THREADS": "1", **environment},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(self, command, **variables):
        flags = [part for name, value in variables.items() for part in (f"--vars.{name}", value)]
        return self.python("-m", "spacy", "project", "run", command, ".", *flags)


@pytest.fixture(scope="session")
def new_project():
    return Project


@pytest.fixture(scope="session")
def root():
    return ROOT
