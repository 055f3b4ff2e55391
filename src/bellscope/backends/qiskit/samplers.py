"""What the SamplerV2 interface leaves open, and Qiskit's samplers each do in their own way."""

import copy
from typing import Any

import numpy as np

from bellscope.circuits.gates import Circuit
from bellscope.circuits.noise import NOISE
from bellscope.errors import InputError
from bellscope.formats.sources import is_a

_TWIRLS = "rewrites the subject's gates and rounds the shots up, and bellscope twirls by itself"
_NOT_BITS = "gives no bits"
_NEEDED_OPTIONS = {
    "twirling.enable_gates": (False, _TWIRLS),
    "twirling.enable_measure": (False, _TWIRLS),
    "execution.meas_type": ("classified", _NOT_BITS),
    "execution.init_qubits": (True, "starts each shot where the last one ended"),
    "run_options.meas_level": (2, _NOT_BITS),
}
_FRESH_AER_SHOTS = 2048
"""Simulating shot by shot, Aer gives a circuit's shot 2,113 + k the seed of the next one's k."""
_SEEDS = (
    "seed",
    "options.seed_simulator",
    "options.simulator.seed_simulator",
    "options.run_options.seed_simulator",
    "_backend.options.seed_simulator",
)


def backend_of(sampler: Any) -> Any:
    """The runtime has a method, `BackendSamplerV2` a property, and Aer only a private field."""
    found = getattr(sampler, "backend", None) or getattr(sampler, "_backend", None)
    found = found() if callable(found) else found
    return found if hasattr(found, "target") else None


def limit_of(backend: Any, name: str) -> int | None:
    """A limit that a backend states itself, or in its configuration."""
    configuration = getattr(backend, "configuration", None)
    stated = getattr(backend, name, None)
    if stated is None and callable(configuration):
        stated = getattr(configuration(), name, None)
    return stated if isinstance(stated, int) and stated > 0 else None


def shot_limit_of(backend: Any) -> int | None:
    """The most shots that one circuit may have."""
    stated = limit_of(backend, "max_shots")
    is_fake = is_a(backend, "qiskit_ibm_runtime", "FakeBackendV2")
    if is_fake or _is_aer(backend) or is_a(backend, "qiskit", "GenericBackendV2"):
        return min(stated or _FRESH_AER_SHOTS, _FRESH_AER_SHOTS)
    return stated


def width_of(backend: Any) -> int | None:
    """The qubits that a backend has. Plain Aer's limit depends on the circuit."""
    if backend is None or (_is_aer(backend) and backend.target.build_coupling_map() is None):
        return None
    return limit_of(backend, "num_qubits")


def runs_in_process(sampler: Any) -> bool:
    """Whether the sampler is known to keep its jobs in this process only."""
    home = getattr(sampler.run, "__module__", None) or ""
    return home.startswith(("qiskit.primitives", "qiskit_aer")) or _is_local_runtime(sampler)


def was_refused(error: Exception) -> bool:
    """Whether `run` rejected its arguments, and so sent nothing. A lost connection does not."""
    refusals = isinstance(error, ValueError | TypeError) and not isinstance(error, OSError)
    return refusals or is_a(error, "qiskit_ibm_runtime", "IBMInputValueError")


def check_fit(sampler: Any, backend: Any, subject: Circuit) -> None:
    """Refuse options and subjects with which the shots would be wrong."""
    names = {gate.name for gate in subject.gates}
    needed = dict(_NEEDED_OPTIONS)
    if "delay" in names:
        needed["dynamical_decoupling.enable"] = (False, "puts pulses into the subject's delays")
    for path, (value, harm) in needed.items():
        found = look_up(sampler, f"options.{path}")
        # An option that is not set is None, or the runtime's `Unset`.
        if isinstance(found, int | str) and found != value:
            raise InputError(f"the sampler's option {path} = {found!r} {harm}. Set it to {value!r}")
    is_pure = is_a(sampler, "qiskit", "StatevectorSampler")
    if names & NOISE and (is_pure or (backend is not None and "kraus" not in backend.target)):
        raise InputError(
            "the subject holds noise instructions, which this device cannot apply. Give the "
            "gates alone, or use bellscope's Simulator or Aer's sampler"
        )
    if is_pure and "reset" in names:
        raise InputError(
            "StatevectorSampler draws the outcome of a reset once for all shots. Use bellscope's "
            "Simulator or Aer's sampler for this subject"
        )


def repeats_in_each_pub(sampler: Any) -> bool:
    """The runtime's local mode starts every pub of a job from the same seed."""
    return _is_local_runtime(sampler) and _seed_of(sampler) is not None


def reseeded(sampler: Any, job_number: int) -> Any:
    """The sampler, or a copy whose seed is this job's own: repeated shots tell nothing new."""
    seed = _seed_of(sampler)
    if seed is None:
        return sampler
    rng = np.random.default_rng([int(np.random.default_rng(seed).integers(1 << 62)), job_number])
    job_seed, twin = int(rng.integers(1, 1 << 48)), copy.copy(sampler)
    fields = vars(twin)
    for name in fields.keys() & {"options", "_options"}:
        fields[name] = copy.deepcopy(fields[name])
    if "_seed" in fields:
        # Given a number, StatevectorSampler starts from it again for every row of angles.
        fields["_seed"] = rng if is_a(sampler, "qiskit", "StatevectorSampler") else job_seed
    elif hasattr(look_up(twin, "options"), "seed_simulator"):
        twin.options.seed_simulator = job_seed
    elif look_up(twin, "options.simulator") is not None:
        twin.options.simulator.seed_simulator = job_seed
    if _seed_of(twin) == seed:
        raise InputError(
            "this sampler has a fixed seed that bellscope cannot vary, so every job would repeat "
            "the same shots. Make it without a seed"
        )
    return twin


def _seed_of(sampler: Any) -> Any:
    seeds = (look_up(sampler, path) for path in _SEEDS)
    return next((s for s in seeds if isinstance(s, int | np.integer | np.random.Generator)), None)


def _is_aer(backend: Any) -> bool:
    return is_a(backend, "qiskit_aer", "AerBackend")


def _is_local_runtime(sampler: Any) -> bool:
    return look_up(sampler, "_service.is_local") is True


def look_up(found: Any, path: str) -> Any:
    """Follow a dotted path of attributes or keys. None where it ends early."""
    for name in path.split("."):
        found = found.get(name) if isinstance(found, dict) else getattr(found, name, None)
    return found
