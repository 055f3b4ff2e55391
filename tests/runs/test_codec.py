"""The stored keys cover every field, and the format's page covers every key."""

from dataclasses import fields
from pathlib import Path

import pytest

from bellscope.questions.registry import QUESTIONS
from bellscope.runs import codec
from bellscope.runs.blocks import Block, Split
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "run-format.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("stored", "keys"),
    [
        (Setup, codec.SETUP_KEYS),
        (Round, (*codec.ROUND_KEYS, "blocks")),
        (Block, (*codec.BLOCK_KEYS, "split")),
    ],
)
def test_each_field_is_stored_and_documented(stored, keys):
    assert {field.name for field in fields(stored)} == set(keys)
    assert [key for key in keys if f"`{key}`" not in PAGE] == []


def test_each_array_of_a_split_is_stored_and_documented():
    assert tuple(f"split_{name}" for name in Split._fields) == codec.SPLIT_KEYS
    assert [key for key in codec.SPLIT_KEYS if f"`{key}`" not in PAGE] == []


@pytest.mark.parametrize("question", QUESTIONS)
def test_each_type_of_question_is_documented_with_its_keys(question):
    (row,) = (line for line in PAGE.splitlines() if line.startswith(f"| `{question.asks}` |"))
    assert [key for key in question.stored_keys if f"`{key}`" not in row] == []
