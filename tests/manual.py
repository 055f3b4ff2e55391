"""Run the examples on a page of the manual.

`python tests/manual.py PAGE...` rewrites each page's `output` blocks with what the block before
them prints, and its pictures with the files of the same name that its examples save.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n(?:\n```output\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
_PICTURE = re.compile(r"!\[[^\]]*\]\(([^)]+)\)")
_NUMBER = re.compile(r"r\d+-\d+-[0-9a-f]+|[-+]?\d[\d,]*(\.\d+)?(e[-+]?\d+)?")
"""A circuit's id, which ends in a hash, or a number."""


def run_examples(page, folder):
    """Run a page's blocks in order in an empty folder. Gives each with what it printed."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    names, printed = {"__name__": "__main__"}, []
    for example in EXAMPLE.finditer(page.read_text("utf-8")):
        with chdir(folder), redirect_stdout(io.StringIO()) as output:
            if example["language"] == "python":
                exec(compile(example["code"], str(page), "exec"), names)
            else:
                shell = ["bash", "-eo", "pipefail", "-c", example["code"]]
                environment = os.environ | {"PATH": path}
                done = subprocess.run(shell, capture_output=True, text=True, env=environment)
                assert done.returncode == 0, done.stderr
                output.write(done.stdout)
        printed.append((example, _as_shown(output.getvalue())))
    return printed


def _as_shown(text):
    """Long sentences are folded, as a terminal would fold them."""
    lines = (line.rstrip() for line in text.splitlines())
    return "".join(textwrap.fill(line, 100, break_on_hyphens=False) + "\n" for line in lines)


def without_numbers(text):
    """The words of an output. Its numbers are random, and a seed fixes them on one machine only."""
    return _NUMBER.sub("#", text).split()


def pictures(page):
    return [page.parent / target for target in _PICTURE.findall(page.read_text("utf-8"))]


def refresh(page):
    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        for example, printed in reversed(run_examples(page, Path(scratch))):
            if example["output"] is not None:
                text = text[: example.start("output")] + printed + text[example.end("output") :]
        for picture in pictures(page):
            if (drawn := Path(scratch, picture.name)).exists():
                shutil.copy(drawn, picture)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
