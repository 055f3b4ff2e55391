"""The manual's examples run and print what it shows, and its pages lead to each other."""

import pkgutil
import re

import pytest
from manual import EXAMPLE, PAGES, ROOT, pictures, run_examples, without_numbers

import bellscope as bs

TUTORIALS = ROOT / "docs" / "tutorials"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path):
    cure = f"run python tests/manual.py {page.relative_to(ROOT)}"
    for example, printed in run_examples(page, tmp_path):
        if example["output"] is not None:
            assert without_numbers(printed) == without_numbers(example["output"]), cure
    if page.parent == TUTORIALS:
        assert pictures(page) and all((tmp_path / file.name).exists() for file in pictures(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_output_follows_an_example(page):
    shown = [found["output"] for found in EXAMPLE.finditer(page.read_text()) if found["output"]]
    assert len(shown) == page.read_text().count("```output")


def test_outputs_are_compared_by_their_words():
    shown = without_numbers("XY  -0.25  [-0.31, 1e-3]\n1,200 queries")
    assert shown == without_numbers("XY   0.5  [0.4, 0.6]\n900 queries")
    assert shown != without_numbers("XY   0.5  [0.4, 0.6]\n900 shots")
    assert shown != without_numbers("XY   unknown  [0.4, 0.6]\n900 queries")


def test_the_readme_links_to_files_that_exist():
    """Building the site checks the links of the other pages."""
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", (ROOT / "README.md").read_text())
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text()
    assert set(bs.__all__) <= set(re.findall(r"^   ~bellscope\.(\w+)$", page, re.MULTILINE))


def test_the_map_of_the_papers_names_real_functions_and_tests():
    page = (ROOT / "docs" / "papers.md").read_text()
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert [n for n in re.findall(r"`(test_\w+)`", page) if f"def {n}(" not in tests] == []
    for name in re.findall(r"`((?:papers|dynamics)\.[\w.]+)`", page):
        assert pkgutil.resolve_name(f"bellscope.{name}")
