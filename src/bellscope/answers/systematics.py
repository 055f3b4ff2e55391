"""What each kind of systematic error comes from, and how to be rid of it."""

from collections.abc import Iterable
from dataclasses import dataclass

from bellscope.estimators.calibration.attenuation import PREPARATION
from bellscope.estimators.calibration.model import COPIES, MIRROR
from bellscope.estimators.calibration.stages import CROSSTALK
from bellscope.estimators.caveats import SETTINGS_DISAGREE, UNPHYSICAL
from bellscope.estimators.small_twirl import SMALL_TWIRL

OVERSHOOT, MISFIT, INTERPOLATION = "out-of-range", "poor-fit", "interpolation"
ORBITS, TWIRL, NOT_EXPONENTIAL = "orbits", "twirl", "not-exponential"


@dataclass(frozen=True)
class Systematic:
    """One source of an answer's `systematic` widths. `code` is for programs."""

    code: str
    cause: str
    cure: str


_KNOWN = (
    Systematic(
        PREPARATION,
        "Calibration cannot wholly tell a qubit that starts in 1 from a readout error.",
        "Give the chance of that with --preparation-error, if you know it.",
    ),
    Systematic(
        COPIES,
        "Moving one copy into memory makes the other start from a slightly different |0>.",
        "Measure one copy with --method direct, or promise --equal-copies.",
    ),
    Systematic(
        MIRROR,
        "A measurement's two-qubit gates are calibrated together with their inverse.",
        "Use better gates, or none: leave out --entangling, or use --method prepare-measure.",
    ),
    Systematic(
        CROSSTALK,
        "Some errors strike several qubits at once, and their calibration is only bounded.",
        "Use qubits that disturb each other less.",
    ),
    Systematic(
        SMALL_TWIRL,
        "So few circuits for each setting leave the products of two qubits' readout errors.",
        "Raise --max-circuits, or lower --min-shots.",
    ),
    Systematic(
        OVERSHOOT,
        "A value beyond its physical range shows that the calibration is off.",
        "See the warning.",
    ),
    Systematic(
        SETTINGS_DISAGREE,
        "Settings that measure the same value disagree, and any of them may be the right one.",
        "See the warning.",
    ),
    Systematic(
        UNPHYSICAL,
        "The counts are not physical, so some settings are not what they are taken for.",
        "See the warning.",
    ),
    Systematic(
        MISFIT,
        "The model does not fit the shots.",
        "Add the missing term, or learn decay with --decay.",
    ),
    Systematic(
        INTERPOLATION,
        "A polynomial follows the evolution only roughly.",
        "Raise --degree.",
    ),
    Systematic(
        ORBITS,
        "Repeats show only the sum of an orbit's rates, and a fidelity depends on their split.",
        "That is of the order of the squared error, so it matters only for poor gates.",
    ),
    Systematic(
        TWIRL,
        "The errors of the twirl's gates are taken off, but coherent ones need not simply add.",
        "With --errors they count as the layer's own.",
    ),
    Systematic(
        NOT_EXPONENTIAL,
        "The errors change with the depth or the time.",
        "Lower --max-depth to the depths that you use, or measure in a shorter time.",
    ),
)


def explained(codes: Iterable[str]) -> tuple[Systematic, ...]:
    wanted = set(codes)
    return tuple(known for known in _KNOWN if known.code in wanted)
