"""One experiment: its question, its rounds of circuits and every shot."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from os import PathLike
from pathlib import Path
from time import time_ns
from typing import Any, Self, Unpack

from bellscope.answers.result import Result
from bellscope.api import rounds
from bellscope.api.rehearsal import Rehearsal
from bellscope.backends import running, subjects
from bellscope.backends.jobs import ledger
from bellscope.backends.pending import PendingCircuit, pending_circuits
from bellscope.backends.protocol import Preview, Runner
from bellscope.backends.simulators.simulator import Simulator
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError, located, whole
from bellscope.estimators.calibration.summary import calibration_of
from bellscope.formats import circuit_export
from bellscope.formats.shots.naming import named_results, with_time
from bellscope.formats.shots.reading import read_basis_shots, read_readouts, read_shots
from bellscope.formats.subsystems import read_subsystems
from bellscope.kernels.workers import using
from bellscope.keywords import Options, What, spelled_out
from bellscope.methods import imports
from bellscope.paulis.lists import PauliSum
from bellscope.questions import registry
from bellscope.questions.entropy.answer import Properties
from bellscope.questions.entropy.estimating import properties_of
from bellscope.questions.question import Question
from bellscope.questions.search.question import discover
from bellscope.runs.codec import SETUP_KEYS
from bellscope.runs.intake import Arrival, Receipt, take_in
from bellscope.runs.record import Record
from bellscope.runs.setup import KINDS, Kind, check_delta, check_size, copy_width
from bellscope.runs.store import Folder, Store, check_vacant
from bellscope.runs.stored_subject import read_subject, write_subject

Location = str | PathLike[str]


class Run:
    """An experiment, in memory or in a folder. Any number of processes may share a folder.

    Make one with `plan`, `open` or a `from_` method. A lab loops over `pending` and `add`; a back
    end does so in `execute`.

    >>> import bellscope as bs
    >>> run = bs.Run.plan("state", "X 1", ["IZ"], epsilon=0.1, calibrate=False, path="run")
    >>> while circuits := run.pending():
    ...     _ = run.add({c.id: {"01": c.shots} for c in circuits}, "bits")
    >>> bs.Run.open("run").estimate()["IZ"].value
    -1.0
    """

    def __init__(self, store: Store) -> None:
        self._store, self._record = store, Record(store)
        self._question = registry.question_of(self._record)
        self._subject: subjects.Subject | None = None
        self._afforded_on: object = None

    @classmethod
    def open(cls, path: Location) -> Self:
        """A stored run. Its files are checked against their checksums as they are read."""
        return cls(Folder.open(Path(path)))

    @classmethod
    @spelled_out(Options)
    def plan(
        cls,
        kind: Kind,
        subject: object = None,
        paulis: object = None,
        *,
        qubits: int | None = None,
        path: Location | None = None,
        **options: Unpack[Options],
    ) -> Self:
        """Plan the first round, for a `subject` or for an unseen one on `qubits` qubits.

        The plan is twirled and calibrated for a real device unless `calibrate=False`.
        """
        if path is not None:
            check_vacant(Path(path))
        check_size(kind, 1 if qubits is None else qubits)
        store, known = Store(), None
        if subject is not None:
            known, qubits = subjects.read(subject, kind, qubits, options.get("mapping"))
            if not callable(known):
                write_subject(store, known)
            if isinstance(known, PauliSum) and options.get("norm_bound") is None:
                options["norm_bound"] = subjects.norm_bound(known)
        if qubits is None:
            raise InputError("give a subject, or --qubits for one that bellscope does not see")
        if options.get("calibrate") is None:
            options["calibrate"] = True
        question = registry.ask(kind, qubits, paulis, options)
        rounds.begin(store, question)
        run = cls(store)
        run._question, run._subject = question, known
        Rehearsal(question, None, known).check_affordable()
        run._advance()
        return run if path is None else run.save(path)

    @classmethod
    def from_bell_shots(
        cls,
        *sources: object,
        format: str | None = None,
        qubits: int | None = None,
        layout: str = "blocks",
        kind: Kind = "state",
        registers: Sequence[str] | None = None,
        calibration: object = None,
    ) -> Self:
        """Two-copy shots taken elsewhere: files, or an SDK's results. `qubits` is the subject's.

        `calibration` maps prepared bit strings to what the same readout made of them.
        """
        check_size(kind, 1 if qubits is None else qubits)
        width = None if qubits is None else 2 * copy_width(kind, qubits)
        batches = [read_shots(s, format, width=width, registers=registers) for s in sources]
        readouts = (
            read_readouts(calibration, format, batches[0].width, registers) if batches else None
        )
        return cls(imports.from_bell(batches, kind, layout, readouts))

    @classmethod
    def from_basis_shots(
        cls,
        source: object,
        format: str | None = None,
        *,
        qubits: int | None = None,
        kind: Kind = "state",
        registers: Sequence[str] | None = None,
        calibration: object = None,
    ) -> Self:
        """One-copy shots in local bases, such as a tomography grid or classical shadows.

        `kind="channel"` takes them for a Choi state's. `calibration` maps prepared bit strings to
        what the same readout made of them.
        """
        check_size(kind, 1)
        # A channel's shots have n bits beside inputs, and 2n for its Choi state.
        width = None if KINDS[kind].choi else qubits
        data = read_basis_shots(source, format, qubits=width, registers=registers)
        readouts = read_readouts(calibration, format, data.shots.width, registers)
        run = cls(imports.from_bases(data, kind, readouts))
        if qubits not in (None, found := run._question.qubits):
            raise InputError(f"the shots are of {found} qubits, not {qubits}. Check --qubits")
        return run

    @classmethod
    def from_records(
        cls,
        source: object,
        format: str | None = None,
        *,
        qubits: int | None = None,
        registers: Sequence[str] | None = None,
        calibration: object = None,
    ) -> Self:
        """Records of a `basis` and its `counts`, which are of a channel if they have an `input`,
        and of a Hamiltonian if they have a `time` too.

        `source` is a JSON file, a table, a list, a DataFrame or qiskit-experiments' data.
        """
        return cls.from_basis_shots(
            source, format, qubits=qubits, registers=registers, calibration=calibration
        )

    def save(self, path: Location) -> Self:
        """Write the run to a new folder, and keep it there from now on."""
        self._store = self._store.copy_to(Path(path))
        self._record = Record(self._store)
        return self

    @property
    def path(self) -> Path | None:
        """The run's folder, or None while it is in memory."""
        return self._record.path

    @property
    def queries(self) -> int:
        """The uses of the subject that the stored shots took."""
        return self._record.queries

    @property
    def rounds(self) -> list[dict[str, Any]]:
        """What each round is for, and what it costs."""
        return [
            {
                "round": index + 1,
                "purpose": round_.purpose,
                "method": round_.method,
                "circuits": len(round_.shots),
                "queries": round_.queries,
                "calibration_shots": int(round_.shots[round_.queries_per_shot == 0].sum()),
                "note": round_.note,
            }
            for index, round_ in enumerate(self._record.rounds)
        ]

    @property
    def options(self) -> dict[str, Any]:
        """What the run asks for, and its settings by their keyword names."""
        question = self._question
        names = (
            ("kind", "qubits") if self._record.is_imported else (*SETUP_KEYS, *question.stored_keys)
        )
        values = {name: getattr(question, name) for name in names}
        plain = {name: v for name, v in values.items() if isinstance(v, str | int | float)}
        return {"asks": question.description} | plain

    def calibration(self) -> list[dict[str, Any]]:
        """The part of each qubit's signal that the measurement keeps, by the latest calibration."""
        return calibration_of(self._record)

    def subject_text(self) -> str | None:
        """The subject as OpenQASM 2 or as an operator file, if the run holds it so."""
        if isinstance(subject := self._subject_or(None), PauliSum):
            terms = zip(subject.coefficients.tolist(), subject.paulis.labels(), strict=True)
            return "\n".join(f"{size!r} {label}" for size, label in terms)
        if isinstance(subject, Circuit) and circuit_export.can_write(subject):
            return circuit_export.to_qasm2(subject)
        return None

    def __repr__(self) -> str:
        question, place = self._record.setup, self.path or "memory"
        return (
            f"<Run in {place}: {question.kind} of {question.qubits} qubits, "
            f"{len(self._record.rounds)} rounds, {self.queries:,} queries>"
        )

    def pending(
        self, subject: object = None, *, max_queries: float | None = None
    ) -> list[PendingCircuit]:
        """The circuits that wait for shots, in the order in which to run them.

        Opens the next round when the last is full; an empty list means that the run is finished.
        `subject` fills a plan made without one.
        """
        known = self._subject_or(subject)
        self._advance(max_queries)
        return pending_circuits(self._record, known)

    def add(
        self,
        results: object,
        format: str | None = None,
        *,
        registers: Sequence[str] | None = None,
        again: bool = False,
        time: float | None = None,
    ) -> Receipt:
        """Store results: files named after their circuits' ids, or a mapping from id to result.

        Braket's results carry their ids, so they need no name. Either all are stored or none. A
        result that the run holds is skipped, unless `again`. If a Hamiltonian did not act for the
        planned time, give the real `time`, or each result as `{"time": t, "counts": result}`.
        """
        record = self._record
        record.refresh()
        arrivals = []
        for name, source, form, file, label in named_results(results, format):
            with located(label):
                index, number = record.find(name)
            wires = record.rounds[index].blocks[record.rounds[index].locate(number)[0]].wires
            with with_time(source, time, record.setup.traits.timed) as (result, real):
                shots = read_shots(result, form, width=wires, registers=registers)
            stamp = time_ns() if file is None else file.stat().st_mtime_ns
            arrivals.append(Arrival(label, record.circuit_id(index, number), shots, stamp, real))
        return take_in(record, arrivals, again)

    def execute(
        self, backend: object = None, subject: object = None, *, max_queries: float | None = None
    ) -> Self:
        """Fill every round on a `Simulator` (the default), a `Device`, a sampler or a `Backend`."""
        runner = self._runner(Simulator() if backend is None else backend, subject, max_queries)
        while self._advance(max_queries):
            runner.submit()
            runner.collect(wait=True)
        return self

    def preview(self, device: object, subject: object = None) -> Preview:
        """What `submit` would send, and a `forecast` of the whole run there. Spends nothing."""
        record, known, waits = self._record, self._subject_or(subject), self._advance()
        runner = running.runner_for(device, record, known)
        if known is not None:
            runner.check_fit()
        found, rehearsal = runner.preview(), Rehearsal(self._question, runner.faults(), known)
        return replace(found, forecast=rehearsal.continuing(record)) if waits else found

    def submit(
        self, device: object, subject: object = None, *, max_queries: float | None = None
    ) -> list[str]:
        """Send what the round lacks and no job will bring, and return the new jobs' ids."""
        self._advance(max_queries)
        return self._runner(device, subject, max_queries).submit()

    def collect(self, device: object, wait: bool = False) -> int:
        """Store the shots of finished jobs, and return how many jobs still wait."""
        return running.runner_for(device, self._record).collect(wait)

    def recover(self, device: object, job_id: str) -> None:
        """Store a finished job whose id was never noted, or that was abandoned."""
        running.runner_for(device, self._record).recover(job_id)

    def abandon(self, job_id: str | None = None) -> None:
        """Stop waiting for a job, by default one whose id was never noted. It is not cancelled."""
        ledger.abandon(self._record, job_id)

    @spelled_out(What)
    def estimate(
        self,
        paulis: object = None,
        *,
        physical: bool = False,
        delta: float | None = None,
        preparation_error: float | None = None,
        executor: Executor | None = None,
        **what: Unpack[What],
    ) -> Result:
        """Answer the run's own question, or one about other `paulis` or an `observable`.

        The intervals hold for any question that was chosen without looking at these shots.
        `physical` gives the values of the nearest valid state or channel. `preparation_error`
        replaces what the calibration says of the chance that a qubit starts in 1.
        """
        record, delta = self._ready(delta, preparation_error)
        question = registry.ask_later(self._question, paulis, physical, what)
        with using(executor):
            result = question.answer(record, self._question, delta)
        intended = what.get("intended")
        return replace(result, intended=self._question.intended if intended is None else intended)

    def overview(self) -> Result:
        """The run's own answer; for imported shots, what such shots are usually taken for."""
        self._record.refresh()
        return replace(self._question.overview(self._record), intended=self._question.intended)

    def discover(
        self,
        above: float,
        *,
        time_limit: float | None = None,
        delta: float | None = None,
        preparation_error: float | None = None,
        executor: Executor | None = None,
    ) -> Result:
        """Search the two-copy shots for Paulis whose magnitude is `above` a threshold.

        A search of a run in a folder takes up where the last one stopped.
        """
        record, delta = self._ready(delta, preparation_error)
        with using(executor):
            return discover(record, above, delta, time_limit)

    def properties(
        self,
        subsystem: object = None,
        *,
        delta: float | None = None,
        preparation_error: float | None = None,
    ) -> Properties:
        """Purity and Rényi-2 entropy of one or more subsystems; and magic, from two copies."""
        width = self._record.setup.width
        subsystems = read_subsystems(range(width) if subsystem is None else subsystem, width)
        record, delta = self._ready(delta, preparation_error)
        return properties_of(record, subsystems, delta)

    def _ready(self, delta: float | None, preparation_error: float | None) -> tuple[Record, float]:
        """Catch up with the folder before answering, and settle what the answer assumes."""
        record = self._record
        record.refresh()
        delta = record.setup.delta if delta is None else delta
        check_delta(delta)
        if preparation_error is not None:
            record = Record(self._store)
            record.setup = replace(record.setup, preparation_error=float(preparation_error))
        return record, delta

    def _advance(self, max_queries: float | None = None) -> bool:
        return rounds.advance(self._record, self._asked_with(max_queries))

    def _asked_with(self, max_queries: float | None) -> Question[Any]:
        if max_queries is None:
            return self._question
        return replace(self._question, max_queries=whole(max_queries, "--max-queries"))

    def _runner(
        self,
        backend: object,
        subject: object,
        max_queries: float | None = None,
        keeps_shots: bool = False,
    ) -> Runner:
        """A back end that can run this plan, and before the first shot also afford it."""
        record, known = self._record, self._subject_or(subject)
        runner = running.runner_for(backend, record, known)
        runner.check_fit()
        record.refresh()
        is_free = runner.is_simulated and record.path is None and not keeps_shots
        if not (record.batches or record.jobs or is_free or backend is self._afforded_on):
            Rehearsal(self._asked_with(max_queries), runner.faults(), known).check_affordable()
            self._afforded_on = backend
        return runner

    def _subject_or(self, subject: object) -> subjects.Subject | None:
        self._subject = self._subject or read_subject(self._store)
        if subject is None:
            return self._subject
        given = subjects.read(subject, self._question.kind, self._question.qubits)[0]
        comparable = self._subject is not None and not (callable(given) or callable(self._subject))
        if comparable and not subjects.same(given, self._subject):
            raise InputError("this run was planned for another subject; plan a new run")
        return given
