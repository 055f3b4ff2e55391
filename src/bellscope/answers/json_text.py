"""An answer as JSON, in pieces, since a million rows would otherwise take gigabytes."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import orjson


def json_pieces(parts: Iterable[dict[str, Any]], key: str) -> Iterator[str]:
    """The text of one object, from `parts` that differ only in which rows they have under `key`."""
    first = next(parts := iter(parts))
    rest = {name: value for name, value in first.items() if name != key}
    yield json.dumps(rest | {key: []}, allow_nan=False).removesuffix("]}")
    for part in chain([first], parts):
        # The standard library spells floats ten times more slowly.
        rows = orjson.dumps(part[key], option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
        yield rows if part is first else f",{rows}"
    yield "]}"
