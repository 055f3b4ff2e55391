"""Figures, notebook tables and the HTML report."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import stim
from matplotlib.figure import Figure
from truth import entries, tilted, twisted

import bellscope as bs
from bellscope.answers.pictures.heat_maps import Grid
from bellscope.estimators.expectations import Expectations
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
    assert list(drawn(bases.plot().axes[0], "value").get_xdata()) == [1]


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


def drawn(axes, label):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    return line


@pytest.fixture(scope="module")
def overrotated():
    """A gate with a stray rotation, its answer, and the true differences from the intended one."""
    actual = twisted()
    actual.ry(0.3, 1)
    result = bs.learn_channel(actual, "all", intended=twisted(), queries=10**5, delta=1e-6, seed=1)
    return result, (entries(actual, result.labels) - entries(twisted(), result.labels)).round(9)


def test_the_heat_map_has_outputs_as_rows_and_colours_only_real_differences(overrotated):
    result, true = overrotated
    values, gaps = (axes.images[0].get_array() for axes in result.plot().axes if axes.images)
    assert np.array_equal(values, result.transfer_matrix())
    gaps, widths = np.asarray(gaps).T.ravel(), result.columns.high - result.columns.low
    assert (np.abs(true) > widths).any() and (gaps[np.abs(true) > widths] != 0).all()
    assert np.array_equal(np.sign(gaps[gaps != 0]), np.sign(true)[gaps != 0])


def test_a_large_heat_map_keeps_signed_entries_among_unsigned_ones():
    entries = PauliList.all(10)
    values = np.where(entries.on_diagonal, 1.0, np.nan)
    rows = Expectations.signed(values, -np.ones(len(values)), np.ones(len(values)))
    axes = Figure().subplots()
    Grid(entries).draw_entries(axes, replace(rows, magnitude=np.nan_to_num(values, nan=0.1)))
    signed, unsigned = (image.get_array() for image in axes.images)
    assert np.all(signed.diagonal() == 1) and np.array_equal(unsigned.mask, np.eye(len(signed)))


def test_deviations_are_ranked_by_their_intervals(overrotated):
    result, true = overrotated
    rows, by_label = result.largest_deviations, dict(zip(result.labels, true, strict=True))
    distances = [max(row.low, -row.high) for row in rows]
    assert len(rows) == 10 and distances == sorted(distances, reverse=True)
    for row, distance in zip(rows, distances, strict=True):
        assert row.significant and 0 < distance <= abs(by_label[f"{row.input} -> {row.output}"])


def test_shot_noise_is_no_deviation():
    result = bs.learn_channel(twisted(), "all", intended=twisted(), queries=10**4, delta=1e-6)
    listed = result.to_dict()["largest_deviations"]
    assert len(listed) == 10 and not any(row["significant"] for row in listed)
    assert "no entry differs significantly" in repr(result)
    assert not result.plot(ax=Figure().subplots()).axes[0].images[0].get_array().any()


def test_a_magnitude_without_a_sign_can_deviate():
    bell = bs.Run.plan("channel", "H 0", "all", method="two-copy", queries=40_000, calibrate=False)
    first = bell.pending()[:1]
    bell.add({first[0].id: first[0].to_stim().compile_sampler().sample(first[0].shots)}, "bits")
    row = next(r for r in bell.estimate("all", intended="I 0").largest_deviations if not r.intended)
    assert row.value is None and row.significant and row.magnitude == 1


@pytest.mark.parametrize("qubits", [2, 4])
def test_values_near_one_are_drawn_as_their_distance_from_it(qubits):
    noisy = f"DEPOLARIZE1(0.01) {' '.join(map(str, range(qubits)))}"
    result, axes = bs.learn_channel(noisy, "diagonal", epsilon=0.01), Figure().subplots()
    result.plot(ax=axes)
    points = drawn(axes, "significant")
    distances = points.get_xdata() if qubits == 2 else points.get_ydata()
    np.testing.assert_allclose(np.sort(distances), np.sort(1 - result.columns.value[1:]))


def test_a_wide_answer_is_compared_with_its_clifford_target():
    state = stim.Circuit("H 0\nS 0\n" + "".join(f"CX {k} {k + 1}\n" for k in range(11)))
    asked, axes = ["Y" + "X" * 11, "YYY" + "X" * 9, "Z0 Z5", "Z3"], Figure().subplots()
    result = bs.learn_state(state, asked, epsilon=0.1, delta=1e-6)
    result.plot(state, ax=axes)
    gaps = drawn(axes, "not significant").get_xdata()
    np.testing.assert_allclose(gaps, result.columns.value - [1, -1, 1, 0])
    gate, axes = stim.Circuit("S 0\nCX 0 5"), Figure().subplots()
    result = bs.learn_channel(gate, ["Y0 -> X0 X5", "Y0 -> Y0"], epsilon=0.1, delta=1e-6)
    result.plot(gate, ax=axes)
    gaps = drawn(axes, "not significant").get_xdata()
    np.testing.assert_allclose(gaps, result.columns.value - [-1, 0])


def test_a_fidelity_is_drawn_as_an_infidelity():
    result = bs.learn_state("H 0\nZ_ERROR(0.02) 0", intended="H 0", epsilon=0.02)
    ((start, _), (end, _)) = result.plot().axes[0].collections[0].get_segments()[0]
    assert [start, end] == pytest.approx([1 - result.fidelity.high, 1 - result.fidelity.low])


def test_each_property_has_its_own_axis_and_its_whole_label():
    even = list(range(0, 60, 2))
    found = bs.Run.from_bell_shots(["0" * 120] * 50, format="bits").properties([even])
    figure = found.plot()
    assert [axes.get_xlabel().split()[0] for axes in figure.axes] == ["purity", "Rényi-2", "Bell"]
    (label,) = figure.axes[0].get_yticklabels()
    assert [int(qubit) for qubit in label.get_text().split(",")] == even


@pytest.fixture(scope="module")
def runs():
    plan, noisy = partial(bs.Run.plan, seed=1), "CZ 0 1\nX_ERROR(0.002) 0"
    decaying = bs.Simulator(dephasing=0.05, seed=1)
    errors = {"intended": "CZ 0 1", "errors": True, "coherent": True, "shots": 30_000}
    terms = {"model": {"drive": "X0"}, "decay": True, "no_ancillas": True, "queries": 10**4}
    plans = {
        "energy": plan("state", tilted(), observable={"XYZ": 0.5, "ZII": 1}, queries=2000),
        "entropy": plan("state", tilted(), entropy="cuts", queries=4000),
        "fidelity": plan("state", "H 0\nS 0", intended="H 0\nS 0", queries=2000),
        "errors": plan("channel", noisy, **errors),
    }
    quench = plan("hamiltonian", {"X": 0.7}, **terms).execute(decaying)
    return {name: run.execute(bs.Simulator(seed=1)) for name, run in plans.items()} | {
        "model": quench
    }


def test_every_picture_goes_on_the_users_axes(runs, overrotated):
    answers = [run.estimate() for run in runs.values()]
    cost = bs.budget("state", 1, "all", epsilon=0.5)
    others = [overrotated[0], runs["entropy"].properties(), cost]
    for answer in [*answers, *others]:
        figure = Figure()
        ours, theirs = figure.subplots(1, 2)
        assert answer.plot(ax=ours) is figure
        assert ours.has_data() and not theirs.has_data() and not figure.get_suptitle()
    panels = Figure().subplots(2, 2)
    runs["errors"].estimate().plot(ax=panels)
    assert all(axes.has_data() for axes in panels.flat)
    with pytest.raises(bs.InputError, match="each of these panels: entries, differences"):
        overrotated[0].plot(ax=panels)


@pytest.mark.parametrize(
    "question, sections, words",
    [
        ("energy", ["Observables", "Terms"], "standard error"),
        ("entropy", ["Answer"], "Rényi-2 entropies, in bits"),
        ("fidelity", ["Terms"], "Fidelity: "),
        ("errors", ["Gates", "Angles", "Answer"], "needs no separate calibration"),
        ("model", ["Parameters", "Decay", "Answer"], "drive"),
    ],
)
def test_the_report_has_each_questions_tables(runs, question, sections, words, tmp_path):
    text = bs.write_report(runs[question], tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r'<section class="rows">\s*<h2>(.*)</h2>', text) == sections
    assert words in text and "holds no calibration shots" not in text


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
