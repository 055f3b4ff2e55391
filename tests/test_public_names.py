"""Each public name explains itself in `help`, and its example runs."""

import doctest
import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import bellscope as bs
from bellscope.keywords import Options, declared

WITH_EXAMPLES = [
    module.name
    for module in pkgutil.walk_packages(bs.__path__, "bellscope.")
    if ">>> " in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
]


@pytest.mark.parametrize("name", bs.__all__)
def test_each_public_name_has_an_example(name):
    assert doctest.DocTestParser().get_examples(getattr(bs, name).__doc__)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(importlib.import_module(module))
    assert tried and not failed


@pytest.mark.parametrize("function", [bs.learn, bs.budget, bs.Run.plan])
def test_help_shows_every_keyword_with_its_type_and_default(function):
    parameters = inspect.signature(function).parameters
    assert "options" not in parameters
    assert (parameters["delta"].annotation, parameters["delta"].default) == (float, 0.05)
    for name in declared(Options):
        assert name in parameters and f"    {name}: " in function.__doc__
    assert "--" not in function.__doc__


def test_a_learner_shows_only_the_keywords_of_its_subject():
    state, hamiltonian = (
        inspect.signature(function).parameters
        for function in (bs.learn_state, bs.learn_hamiltonian)
    )
    assert "above" in state and "norm_bound" not in state and "input_state" not in state
    assert "norm_bound" in hamiltonian and "above" not in hamiltonian


def test_a_misspelt_keyword_is_refused_with_the_choices():
    with pytest.raises(TypeError, match=r"unknown keyword 'epsilom'.*epsilon"):
        bs.learn_state("H 0", ["X"], epsilom=0.1)
