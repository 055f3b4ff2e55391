"""One message names the keyword in Python, and the flag on the command line."""

import ast
import inspect
import operator
import re
from pathlib import Path

import pytest

import bellscope as bs
from bellscope.wording import in_python

SOURCE = Path(bs.__file__).parent


def messages():
    """Every string outside the command line's own code, but for docstrings."""
    for path in SOURCE.rglob("*.py"):
        if "cli" in path.relative_to(SOURCE).parts or path.name == "wording.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in set(nodes) - docstrings:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def public_keywords():
    things = [getattr(bs, name) for name in bs.__all__]
    methods = [m for thing in things for _, m in inspect.getmembers(thing, inspect.isroutine)]
    ours = [f for f in things + methods if "bellscope" in str(getattr(f, "__module__", ""))]
    callables = [f for f in ours if not (inspect.isclass(f) and issubclass(f, Exception))]
    return {name for f in callables for name in inspect.signature(f).parameters}


def test_every_flag_and_command_in_a_message_becomes_a_name_that_python_has():
    known, seen = public_keywords(), set()
    for message in messages():
        before = set(re.findall(r"`([^`]+)`", message))
        seen |= set(re.findall(r"`([^`]+)`", shown := in_python(message))) - before
        assert not re.search(r"(^|\s)--[a-z]|`bellscope ", shown)
    assert {"epsilon", "calibrate=False", "Run.pending"} <= seen
    for name in seen:
        keyword, _, value = name.partition("=")
        if "." in keyword:
            assert operator.attrgetter(keyword.removeprefix("bellscope."))(bs)
        else:
            assert keyword in known, name
        assert value.strip('"') not in ("a", "and", "as", "is", "of", "or", "to"), name


def test_one_mistake_in_both_places(cli):
    with pytest.raises(bs.InputError, match=r"^`max_queries` must be a whole number"):
        bs.budget("state", 2, "all", epsilon=0.1, max_queries=2.5)
    question = "budget", "state", "--qubits", 2, "--all", "--epsilon", 0.1
    assert "--max-queries must be a whole" in cli(*question, "--max-queries", 2.5, status=2)


@pytest.mark.parametrize("name", ["delta", "epsilon", "above", "queries", "preparation_error"])
def test_a_keyword_that_is_no_number_is_named(name):
    with pytest.raises(bs.InputError, match=f"`{name}` must be a number; got '5%'"):
        bs.learn_state("H 0", **{name: "5%"})


def test_a_learner_uses_its_own_name_for_the_rows():
    with pytest.raises(bs.InputError, match="learn: `entries`"):
        bs.learn_channel("H 0", epsilon=0.1)
