"""Every name, keyword and flag that the manual of 0.1.0 shows is still there.

These lists are a promise to users, so nothing is ever taken off them.
"""

import inspect
import json
import pkgutil
import shlex
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest
import stim

import bellscope as bs

STATE = "H 0\nCX 0 1\nS 1"
GATE = "S 0"
FIELD = {"Y": 0.6, "Z": -0.3}

# `module:name` is imported from bellscope, and `name.member` is looked up on `instances`.
# A call has the order and the defaults that the manual shows; `...` is a default that it does not.
NAMES = """
:budget(kind, qubits, paulis=None)
:learn(kind, subject, paulis=None, *, qubits=None, backend=None, path=None, physical=False)
:learn_channel(channel, entries=None, *, backend=None, path=None, physical=False)
:learn_hamiltonian(hamiltonian, terms=None, *, backend=None, path=None)
:learn_state(circuit, paulis=None, *, backend=None, path=None, physical=False)
:reproduce(name, folder, *, quick=False, executor=None)
:write_report(run, path, result=None)
:Device(sampler, *, backend=None, layout=None, max_circuits=None, max_shots=None, fetch_job=None)
:Simulator(noise=0, gate_error=0, readout_error=(0, 0), seed=None, damping=0, dephasing=0)
:Run.open(path)
:Run.plan(kind, subject=None, paulis=None, *, qubits=None, path=None)
:Run.from_bell_shots(*sources, format=None, qubits=None, layout="blocks", kind="state")
:Run.from_bell_shots(*sources, registers=None)
:Run.from_basis_shots(source, format=None, *, qubits=None, kind="state", registers=None)
run.save(path)
run.calibration()
run.subject_text()
run.pending(subject=None, *, max_queries=None)
run.add(results, format=None, *, registers=None, again=False)
run.execute(backend=None, subject=None, *, max_queries=None)
run.preview(device, subject=None)
run.submit(device, subject=None, *, max_queries=None)
run.collect(device, wait=False)
run.recover(device, job_id)
run.abandon(job_id=None)
run.estimate(paulis=None, *, physical=False, delta=None, executor=None)
run.discover(above, *, time_limit=None, delta=None, executor=None)
run.properties(subsystem=None, *, delta=None)
circuit.to_qasm2()
circuit.to_qasm3()
circuit.to_qiskit()
circuit.to_cirq()
circuit.to_stim()
circuit.write(folder, language="qasm2")
result.table(most_rows=300)
result.heading()
result.cells()
result.largest(count)
result.plot(intended=None)
result.to_dict()
result.to_csv(path)
result.to_dataframe()
result.to_sparse_pauli_op()
result.density_matrix()
result.transfer_matrix()
result.to_ptm()
result.to_choi()
result.to_tableau()
result.predict(observable, input_state, sparsity=None)
budget.to_dict()
budget.plot()
properties.to_dict()
properties.plot()
simulator.load(subject, choi)
formats.circuits:read_subject(source, kind)
papers.bounds:for_question(question, epsilon=...)
papers.bounds:transfer_matrix(qubits, epsilon, delta)
papers.bounds:memoryless_lower(qubits, epsilon, delta=..., *, doubly_stochastic=...)
papers.bounds:observables_lower(overlap, epsilon, *, choi_access=...)
papers.bounds:sparse_channel_error(epsilon, sparsity, *, norm=..., spread=...)
papers.gentle:learn_gently(circuit, paulis, epsilon, *, delta=..., seed=..., constants="sharp")
papers.gentle:learn_gently(circuit, paulis, epsilon, *, bell_shots=..., copies=..., noise=...)
papers.gentle:vote_copies(magnitudes, delta)
papers.gentle:vote_circuit(circuit, paulis, copies)
papers.gentle:Register(state, copies)
register.chance(pauli)
register.postselect(pauli, sign)
register.vote(pauli)
papers.average_case:Problem(family, observable, inputs=..., outputs=...)
papers.average_case:packing_samples(size, epsilon, delta)
problem.net(epsilon)
problem.learn(measure, epsilon, *, samples=..., delta=0.05, seed=...)
problem.fit(inputs, outcomes, epsilon)
problem.simulate(process, *, seed=...)
problem.error(member, process)
papers.average_case_separation:separation_map(label, epsilon)
papers.bases:OperatorBasis.rotated(unitaries, qubits=...)
papers.bases:OperatorBasis.local(matrices, qubits=...)
papers.bases:OperatorBasis.matrix_units(qubits)
papers.bases:OperatorBasis.full(matrices)
papers.bases:learn_transfer_matrix(channel, basis, entries=..., *, epsilon=...)
papers.bases:learn_sparse(channel, basis, *, epsilon)
papers.bases:learn_prediction(channel, basis, observable, input_state, *, epsilon=...)
papers.bases:plan(channel, basis, entries=..., *, epsilon=...)
papers.bases:read_run(run, basis, entries=...)
papers.bases:convert(result, basis)
in_basis.predict(observable, input_state, *, sparsity=...)
in_basis.transfer_matrix()
""".strip().splitlines()

MEMBERS = {
    ":": "Budget DamagedRunError Device Estimate InputError JobError OutOfReachError "
    "PendingCircuit Properties Result Run Simulator",
    "run": "path queries rounds options",
    "circuit": "id shots queries",
    "result": "kind qubits method queries delta calibrated paulis columns warnings total details "
    "generators intended labels",
    "result.columns": "value low high magnitude magnitude_low magnitude_high square",
    "estimate": "value low high magnitude magnitude_low magnitude_high square",
    "warning": "code message",
    "budget": "question forecasts bounds",
    "forecast": "method queries epsilon circuits qubits",
    "bound": "source what side formula queries has_constants log10_queries size",
    "properties": "rows kind qubits queries delta calibrated warnings",
    "device": "name",
    "simulator": "noise gate_error readout_error seed damping dephasing",
    "subject": "gates",
    "gate": "name",
    "fit": "member predict samples error_bound quantum_lower_bound",
    "in_basis": "route error details labels total unlisted_bound",
    "formats.circuit_export:": "to_qasm2 to_qasm3 to_qiskit to_cirq to_stim can_write",
    "dynamics.chebyshev:": "bias",
    "papers.advantage:": "",
    "papers.hard_channels:": "hard_channel numerical_delta",
    "papers.shadow_tomography:ShadowTomography": "answer",
    "papers.gentle:": "vote_on_signs bell_shots_for vote_failure_bound DestructiveRegister",
    "papers.average_case:": "quantum_lower_bound",
    "papers.average_case_separation:": "quantum_query least_squares_label classical_queries "
    "classical_lower_bound",
    "papers.bounds:": "Bound bell_square bell_magnitude quantum_union gentle_signs "
    "pauli_expectations clifford_shadows restricted_upper restricted_lower nonadaptive_lower "
    "adaptive_lower entangled_lower classical_from_quantum separation_lower one_norm_error "
    "sparse_input_error sparse_predictions sparse_list sparse_channel_predictions choi_lower "
    "known_entries pauli_channel pauli_channel_lower hamiltonian hamiltonian_signs "
    "hamiltonian_time general_basis general_sparse_predictions general_sparse_channel memory_lower",
}


@pytest.fixture(scope="module")
def instances():
    from qiskit.primitives import StatevectorSampler

    from bellscope.formats.circuits import read_subject
    from bellscope.papers import average_case, bases, bounds, gentle

    run = bs.Run.plan("state", STATE, ["XY"], method="two-copy", queries=200, calibrate=False)
    circuit, unfinished = run.pending()[0], run.estimate()
    result = run.execute(bs.Simulator(seed=1)).estimate()
    budget = bs.budget("state", 2, "all", epsilon=0.1)
    problem = average_case.Problem([np.eye(2)], {"Z": 1.0})
    basis = bases.OperatorBasis.rotated(np.eye(2))
    return SimpleNamespace(
        run=run,
        circuit=circuit,
        result=result,
        estimate=result["XY"],
        warning=unfinished.warnings[0],
        budget=budget,
        forecast=budget.forecasts[0],
        bound=bounds.for_question(budget.question, 0.1)[0],
        properties=run.properties(),
        device=bs.Device(StatevectorSampler()),
        simulator=bs.Simulator(),
        subject=read_subject(STATE, "state"),
        gate=read_subject(STATE, "state").gates[0],
        register=gentle.Register(np.array([0.6, 0.8j]), copies=3),
        problem=problem,
        fit=problem.learn(lambda bits: 1.0, 0.1, samples=5, seed=1),
        in_basis=bases.learn_transfer_matrix(GATE, basis, queries=200, seed=1),
    )


def look_up(name, instances):
    if ":" not in name:
        return attrgetter(name)(instances)
    return pkgutil.resolve_name(f"bellscope.{name}".replace(".:", ":"))


@pytest.mark.parametrize("owner", MEMBERS)
def test_members_exist(owner, instances):
    found = look_up(owner, instances)
    assert [member for member in MEMBERS[owner].split() if not hasattr(found, member)] == []


@pytest.mark.parametrize("line", NAMES)
def test_calls_keep_their_order_keywords_and_defaults(line, instances):
    name, _, parameters = line.removesuffix(")").partition("(")
    shown = inspect.signature(eval(f"lambda {parameters}: None")).parameters.values()
    today = inspect.signature(look_up(name, instances))

    def passed(*positional, **keywords):
        return today.bind(*positional, **keywords).arguments

    ordered = [p.name for p in shown if p.kind == p.POSITIONAL_OR_KEYWORD]
    keywords = {p.name: p.name for p in shown if p.kind == p.KEYWORD_ONLY}
    assert passed(*ordered, **keywords) == passed(**{n: n for n in ordered}, **keywords)
    passed(**{p.name: None for p in shown if p.default is p.empty and p.kind != p.VAR_POSITIONAL})
    for parameter in shown:
        if parameter.kind == parameter.VAR_POSITIONAL:
            passed("one", "two")
        elif parameter.default not in (parameter.empty, ...):
            assert today.parameters[parameter.name].default == parameter.default, parameter.name


def test_instances_have_the_public_types(instances):
    types = {"result": bs.Result, "estimate": bs.Estimate, "budget": bs.Budget}
    types |= {"circuit": bs.PendingCircuit, "properties": bs.Properties, "run": bs.Run}
    assert [n for n, kind in types.items() if not isinstance(getattr(instances, n), kind)] == []
    assert instances.result[0].low == instances.result["X0 Y1"].low
    assert instances.properties["purity"].name == "purity"
    assert [row.name for row in instances.properties.rows] == ["purity", "renyi2", "bell_magic"]


SETTINGS = {"delta": 0.1, "calibrate": False, "max_queries": 10**7, "seed": 1}
QUESTIONS = [
    ("state", {"paulis": "all", "epsilon": 0.3, "method": "direct", "entangling": True}),
    ("state", {"paulis": ["XY"], "queries": 100, "method": "shadows"}),
    ("state", {"observable": {"XY": 0.5}, "queries": 100, "method": "auto"}),
    ("state", {"intended": STATE, "queries": 20, "method": "clifford-shadows"}),
    ("state", {"above": 0.9, "method": "two-copy"}),
    ("channel", {"paulis": "diagonal", "queries": 100, "method": "pauli", "pauli_channel": True}),
    ("channel", {"paulis": ["X -> Y"], "queries": 100, "method": "prepare-measure"}),
    ("channel", {"observable": {"Y": 1}, "input_state": "+", "queries": 100}),
    ("channel", {"paulis": "all", "intended": GATE, "queries": 100}),
    ("channel", {"above": 0.9, "epsilon": 0.3}),
    ("hamiltonian", {"norm_bound": 1, "epsilon": 0.3, "method": "interference", "decay": False}),
    ("hamiltonian", {"paulis": ["Y"], "norm_bound": 1, "queries": 4000, "method": "chebyshev",
                     "degree": 2}),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "question"), QUESTIONS)
def test_the_keywords_of_a_question_are_taken_everywhere(kind, question):
    """A signature with `**options` takes anything, so these are real calls."""
    subject, qubits = {"state": (STATE, 2), "channel": (GATE, 1), "hamiltonian": (FIELD, 1)}[kind]
    options = SETTINGS | question
    paulis = options.pop("paulis", None)
    # 0.1.0 refused a degree in a budget.
    compared = {key: value for key, value in options.items() if key != "degree"}
    assert bs.budget(kind, qubits, paulis, **compared).forecasts
    assert bs.learn(kind, subject, paulis, **options).delta == 0.1
    assert getattr(bs, f"learn_{kind}")(subject, paulis, **options).delta == 0.1
    run = bs.Run.plan(kind, subject, paulis, **options)
    plain = options.keys() - {"observable", "input_state", "intended"}
    assert {key: run.options[key] for key in plain} == {key: options[key] for key in plain}
    what = {key: options[key] for key in options.keys() - plain}
    assert run.execute().estimate(paulis, **what).queries == run.queries


def test_the_keywords_of_other_bases_are_taken(tmp_path):
    from bellscope.papers import bases

    units = bases.OperatorBasis.matrix_units(1)
    options = {"queries": 200, "delta": 0.1, "method": "direct", "seed": 1, "path": tmp_path / "a"}
    converted = bases.learn_transfer_matrix(
        GATE, units, "all", route="converted", backend=bs.Simulator(), **options
    )
    assert {"reason", "error_growth"} <= converted.details.keys()
    for basis, route, more in [
        (bases.OperatorBasis.rotated(np.eye(2)), "rotated-pauli", {}),
        (units, "shadow-tomography", {"copies": 3, "audit": False}),
    ]:
        result = bases.learn_transfer_matrix(GATE, basis, epsilon=0.9, route=route, seed=1, **more)
        assert result.route == route


WHAT = "--paulis F --all --diagonal --observable F --input-state F --intended F"
HOW = (
    "--above 0.5 --epsilon 0.1 --queries 9 --delta 0.1 --method direct --entangling "
    "--pauli-channel --norm-bound 1 --degree 2 --decay --no-decay --max-queries 9"
)
PLAN = f"{WHAT} {HOW} --calibration --no-calibration --seed 1 -o F"
CHIP = "--noise 0 --gate-error 0 --readout-error 0,0 --damping 0 --dephasing 0 --seed 1"
IMPORT = "F --format bits -o F --qubits 1 --kind channel --registers a,b"
COMMANDS = {
    "learn state F": f"{PLAN} {CHIP} --physical --csv F",
    "plan channel": f"{PLAN} --qubits 1",
    "budget hamiltonian": f"{WHAT} {HOW} --qubits 1 --plot F",
    "pending F": "--language qasm3 --subject F --max-queries 9",
    "add F": "F --format bits --registers a,b --again",
    "run F": f"{CHIP} --subject F --max-queries 9",
    "import bell": f"{IMPORT} --layout pairs",
    "import bases": IMPORT,
    "estimate F": f"{WHAT} --physical --delta 0.1 --scheduler F --csv F",
    "discover F": "--above 0.5 --time-limit 1 --scheduler F --csv F",
    "properties F": "--subsystem 0,1",
    "report F": f"{WHAT} -o F --above 0.5 --physical",
    "reproduce F": "--quick -o F --scheduler F",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_flags_are_known(cli, command):
    """`--help` stops the command from running, but an unknown flag fails before it."""
    assert "--json" in cli(*command.split(), *COMMANDS[command].split(), "--help")


def test_the_studies_keep_their_names(cli):
    studies = "gentle-vote pauli-advantage average-case tight-separation channel-advantage"
    listed = "".join(cli("reproduce", "--help").split())
    assert [name for name in [*studies.split(), "hamiltonian"] if name not in listed] == []


def test_the_steps_of_a_lab_work_as_shown(cli, tmp_path):
    """The manual shows these as text, so no other test of its examples runs them."""

    def call(line):
        return cli(*shlex.split(line))

    (tmp_path / "paulis.txt").write_text("XY\n")
    (tmp_path / "state.stim").write_text(STATE)
    call("plan state --qubits 2 --paulis paulis.txt --queries 9 --no-calibration -o run")
    for language in ("qasm3", "stim"):
        call(f"pending run --language {language} --subject state.stim")
    (circuit,) = call("pending run --json")["circuits"]
    assert "opaque subject" in (tmp_path / "run" / circuit["file"]).read_text()
    (tmp_path / f"{circuit['id']}.json").write_text(json.dumps({"11": 4}))
    call(f"add run {circuit['id']}.json --format qiskit")
    call(f"add run {circuit['id']}.json --format qiskit --again")
    assert call("estimate run --json")["queries"] == 8
    call("run run --subject state.stim")
    assert call("pending run --json")["circuits"] == []


def test_the_formats_of_shots_keep_their_names(tmp_path):
    shots = np.tile([True, False, False, True], (64, 1))
    sources = {name: {"1001": 64} for name in ("bits", "qiskit", "braket", "pennylane", "pytket")}
    sources["cirq"] = {9: 64}
    for name in ("01", "b8", "hits", "dets", "r8", "ptb64"):
        sources[f"stim-{name}"] = path = tmp_path / name
        stim.write_shot_data_file(data=shots, path=path, format=name, num_measurements=4)
    for name, source in sources.items():
        assert bs.Run.from_bell_shots(source, format=name, qubits=2, layout="pairs").queries == 128
    (tmp_path / "shadow").write_text("2\nX -1 Y 1\n")
    assert bs.Run.from_basis_shots(tmp_path / "shadow", "shadow-text").queries == 1
