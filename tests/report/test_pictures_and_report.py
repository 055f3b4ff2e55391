"""Figures, notebook tables and the HTML report."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from truth import tilted, twisted

import bellscope as bs
from bellscope.paulis.lists import PauliList

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")


def legend(figure):
    return {
        text.get_text()
        for axes in figure.axes
        if axes.get_legend()
        for text in axes.get_legend().texts
    }


def test_unknown_signs_and_unmeasured_rows_are_not_drawn_as_values():
    bell = bs.Run.from_bell_shots(["0000"] * 50, format="bits").estimate(["XI"])
    bases = bs.Run.from_basis_shots({"XY": {"00": 30, "11": 20}}, "bits").estimate(["XY", "ZZ"])
    assert legend(bell.plot()) == {"sign unknown"}
    assert legend(bases.plot()) == {"value", "not measured"}
    (points,) = (line for line in bases.plot().axes[0].lines if line.get_label() == "value")
    assert list(points.get_xdata()) == [1]


def test_a_long_answer_keeps_its_few_large_rows_visible():
    rng = np.random.default_rng(0)
    shots = rng.integers(0, 2, (2000, 24))
    shots[:, 0] = 0
    codes = rng.integers(0, 4, (100_000, 12), np.uint8)
    codes[54_321] = np.eye(12)[0]
    figure = bs.Run.from_bell_shots(shots, format="bits").estimate(PauliList(codes)).plot()
    (points,) = figure.axes[0].lines
    assert len(points.get_xdata()) <= 1500
    assert (points.get_xdata()[0], points.get_ydata()[0]) == (1, 1)


def test_the_heat_map_has_outputs_as_rows_and_shows_the_difference():
    result = bs.learn_channel(twisted(), "all", intended=twisted(), queries=10**5, seed=1)
    entries, difference = (axes.images[0].get_array() for axes in result.plot().axes if axes.images)
    assert np.array_equal(entries, result.transfer_matrix())
    assert np.abs(difference).max() < 6 / np.sqrt(10**5 / 81)


def test_the_coupling_graph_joins_the_qubits_of_each_term():
    figure = bs.learn_hamiltonian({"XIYI": 0.8, "IZII": 0.5}, epsilon=0.05, delta=1e-6).plot()
    (edge,) = figure.axes[1].lines
    np.testing.assert_allclose(edge.get_xydata(), [[0, 1], [0, -1]], atol=1e-9)


def test_the_budgets_picture_has_each_method():
    found = bs.budget("state", 3, "all", epsilon=0.1)
    lines = {line.get_label(): line.get_ydata() for line in found.plot().axes[0].lines}
    assert (
        lines["two-copy"][0] / lines["two-copy"][-1]
        > 100 * lines["direct"][0] / lines["direct"][-1]
    )
    assert "<td>direct</td>" in found._repr_html_()


def test_notebooks_get_tables_and_pictures():
    run = bs.Run.plan("state", tilted(), "all", queries=2000, method="two-copy").execute()
    for shown, cell in ((run.estimate(), "IIY"), (run.properties(), "purity")):
        assert f"<td>{cell}</td>" in shown._repr_html_()
        assert shown.plot()._repr_png_().startswith(b"\x89PNG")


HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(cli):
    noisy = bs.Simulator(readout_error=(0.01, 0.05))
    bs.learn_state(tilted(), "all", epsilon=0.1, backend=noisy, path=HOSTILE, seed=1)
    cli("report", HOSTILE, "-o", "report.html")
    return Path("report.html")


def test_the_report_is_whole_and_keeps_names_as_text(page):
    text = page.read_text()
    assert HOSTILE not in text
    assert "&lt;img src=x" in text
    assert not re.search(r"""(src|href)=["'](?!data:)""", text)
    assert str(Path.cwd()) not in text
    for part in (
        "Question",
        "Answer",
        "Calibration",
        "Cost by round",
        "To repeat this",
        "pilot",
        "OPENQASM",
    ):
        assert part in text


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
def test_the_table_sorts_and_searches_in_a_browser(page, tmp_path):
    probe = """<script>
    const shown = () => [...document.querySelectorAll("section.rows tbody tr:not([hidden])")];
    const names = () => shown().map((row) => row.cells[0].textContent);
    const values = () => shown().map((row) => +row.cells[1].textContent);
    const head = document.querySelectorAll("section.rows th")[1];
    const box = document.querySelector("input");
    head.click(); const up = values(); head.click(); const down = values();
    box.value = "yz"; box.dispatchEvent(new Event("input"));
    const width = document.images[0].naturalWidth;
    document.body.textContent = JSON.stringify([up, down, names(), width]);
    </script>"""
    probe = probe.replace("<script>", "<script>onload = () => {").replace("</script>", "}</script>")
    page.write_text(page.read_text() + probe)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.getuid() == 0)]
    command = [BROWSER, *flags, "--dump-dom", page.resolve().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    up, down, names, width = json.loads(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1])
    assert len(up) == 64
    assert up == sorted(up) == down[::-1]
    assert sorted(names) == ["IYZ", "XYZ", "YYZ", "YZI", "YZX", "YZY", "YZZ", "ZYZ"]
    assert width > 0


def test_every_kind_of_run_gives_a_report(cli):
    bs.learn_channel(twisted(), "all", intended=twisted(), queries=5000, path="channel")
    bs.learn_hamiltonian({"XY": 0.5}, epsilon=0.1, path="hamiltonian")
    bs.Run.from_bell_shots(["0000", "0101"] * 200, format="bits").save("bell")
    bs.Run.from_basis_shots({"XY": {"00": 5}}, "bits").save("bases")
    bs.Run.plan("state", tilted(), above=0.5, path="waiting")
    expected = {
        "channel": "Process fidelity",
        "hamiltonian": "Evolution time",
        "bell": "as measured",
        "bases": "unknown",
        "waiting": "round-not-full",
    }
    for name, words in expected.items():
        cli("report", name, "-o", "report.html")
        assert words in Path("report.html").read_text()
    assert ".html" in cli("report", "bell", "-o", "bell.json", status=2)
