"""An answer that is written in pieces is the whole answer."""

import csv
import json

import pytest

import bellscope as bs
from bellscope.answers import result as results

GHZ, LAYER = "H 0\nCX 0 1 1 2", "CZ 0 1"
ANSWERS = {
    "physical": lambda: bs.learn_state(GHZ, "all", queries=2000, physical=True),
    "unknown values": lambda: bs.Run.from_bell_shots(["0110"] * 9, format="bits").estimate("all"),
    "fidelity": lambda: bs.learn_state(GHZ, intended=GHZ, queries=2000),
    "observable": lambda: bs.learn_state(GHZ, observable={p + "ZZ": 1 for p in "IXYZ"}, queries=99),
    "errors": lambda: bs.learn_channel(LAYER, intended=LAYER, errors=True, shots=4000, max_depth=8),
    "no rows": lambda: bs.learn_state(GHZ, ["XXX"], queries=10).largest(0),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_pieces_join_up(name, monkeypatch, tmp_path):
    monkeypatch.setattr(results, "_WRITTEN_ROWS", 3)
    result = ANSWERS[name]()
    assert json.loads("".join(result._json())) == json.loads(json.dumps(result.to_dict()))
    result.to_csv(tmp_path / "rows.csv")
    with (tmp_path / "rows.csv").open() as file:
        rows = list(csv.DictReader(file))[len(result.totals) :]
    assert [float(row["low"]) for row in rows] == result.columns.low.tolist()
