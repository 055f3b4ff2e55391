"""A study's table, as a list of rows with the same keys."""

from typing import Any

import numpy as np

from bellscope.arrays import Array

Row = dict[str, Any]


def grouped(rows: list[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    """The rows that share their values of these keys, in order of first appearance."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def columns(rows: list[Row], *keys: str, **where: object) -> list[Array]:
    """An array for each key, from the rows that have the values in `where`."""
    chosen = [row for row in rows if where.items() <= row.items()]
    return [np.array([row[key] for row in chosen]) for key in keys]
