"""What a user does: copies from the manual, and runs commands."""

import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
MANUAL = (CHECKOUT / "docs" / "install.md").read_text()
MAIN_JOB_PRINTS = (
    "gemm [19.0, 22.0, 43.0, 50.0]\ngram [10.0, 14.0, 14.0, 20.0]\nprobability 0.750\n"
)


def snippets():
    """The manual's blocks of code, by heading and language."""
    return [
        ((section.partition("\n")[0], language), code)
        for section in re.split(r"^#+ ", MANUAL, flags=re.MULTILINE)
        for language, code in re.findall(r"```(\w*)\n(.*?)```", section, flags=re.DOTALL)
    ]


def snippet(heading, language="sh"):
    return dict(snippets())[heading, language]


def run(command, folder, **variables):
    """Runs a list of words, or a line of shell. Returns both of its streams."""
    done = subprocess.run(
        ["bash", "-ec", command] if isinstance(command, str) else command,
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def path_with(folder):
    return f"{folder}{os.pathsep}{os.environ['PATH']}"
