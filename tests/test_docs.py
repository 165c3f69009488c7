"""Run the docs' examples, page by page, in a scratch folder that holds a copy of examples/.

A page's `python` blocks share one process. Each `$ ` line of a `console` block must succeed, and
print the lines below it, where `...` stands for anything. A block with `title="name"` is saved
under that name. A block right after `<!-- not run: reason -->` is skipped.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cannery.chips.names import ALIASES
from cannery.cli import COMMANDS
from cannery.queries import QUERIES

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run:[^>]*-->\s*)?^```(\w*)([^\n]*)\n(.*?)^```$", re.M | re.S)


def run_console(text):
    for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        printed = " ".join((done.stderr + done.stdout).split())
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        for part in filter(None, (" ".join(p.split()) for p in re.split(r"\.\.\.|\n", expected))):
            assert part in printed, f"{command} did not print {part!r}:\n{done.stdout}{done.stderr}"


def run_page(page):
    namespace = {"__name__": "__main__"}
    sys.path.insert(0, os.getcwd())
    for skipped, language, attributes, text in BLOCK.findall(Path(page).read_text()):
        if title := re.search(r'title="(.+?)"', attributes):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(text)
        elif language == "python" and not skipped:
            exec(compile(text, page, "exec"), namespace)
        elif language == "console" and not skipped:
            run_console(text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    command = [sys.executable, __file__, page]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_docs_tables_are_the_codes_tables():
    rows = [
        f"| {', '.join(f'`{word}`' for word in (query.name, *query.aliases))} | {query.summary} |"
        for query in QUERIES
    ]
    chips = (ROOT / "docs/chips.md").read_text()
    assert "\n".join(rows) in re.sub(r"(?m)^(\|.*\|).*\|$", r"\1", chips)
    assert all(re.search(f"`{alias}`.*{chip}", chips) for alias, chip in ALIASES.items())
    assert all(f"`cannery {name}" in (ROOT / "README.md").read_text() for name in COMMANDS)


if __name__ == "__main__":
    run_page(sys.argv[1])
