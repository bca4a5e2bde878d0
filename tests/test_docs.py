"""The manual keeps up with the code."""

import pkgutil
import re
from pathlib import Path

import pytest
import typer

from kinopsis.launch.cli import build_app
from kinopsis.launch.kinds import KINDS, node_class, settings_class
from kinopsis.stream.results.folder import WRITERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_reference_has_every_command_setting_and_result_file():
    for command in typer.main.get_command(build_app()).commands:
        assert re.search(f"`{command}[ `]", REFERENCE), command
    for kind in KINDS:
        row = re.search(rf"^\| \[?`{kind}`.*\|(.*)\|$", REFERENCE.split("## Nodes")[1], re.M)[1]
        settings = settings_class(node_class(kind, ROOT)).model_fields
        assert set(re.findall(r"`(\w+)`", row)) == set(settings)
    assert not [name for writer in WRITERS for name in writer.files if name not in REFERENCE]


def test_each_method_names_a_function_an_example_and_a_test_that_exist():
    page = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|[^|]+\| (`.+) \| (`.+) \| (`.+) \|$", page, re.M)
    assert len(rows) >= 30
    for functions, examples, tests in ([re.findall("`(.+?)`", c) for c in row] for row in rows):
        assert all((ROOT / "examples" / name).exists() for name in examples)
        assert all((ROOT / "tests/core" / name).exists() for name in tests)
        for name in functions:
            if re.fullmatch(r"[a-z_]+\.\w+\.\w+", name):
                assert callable(pkgutil.resolve_name(f"kinopsis.core.{name}"))
