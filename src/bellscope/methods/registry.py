"""Every method, by family. Where `auto` finds two equally good, it picks the earlier."""

from bellscope.methods.chebyshev import Chebyshev
from bellscope.methods.clifford_shadows import CliffordShadows
from bellscope.methods.direct import Direct
from bellscope.methods.entropy.bell_shots import BellShots
from bellscope.methods.entropy.method import EntropyMethod
from bellscope.methods.entropy.random_bases import RandomBases
from bellscope.methods.families import FidelityMethod, HamiltonianMethod, PauliMethod
from bellscope.methods.fitted.interference import Interference
from bellscope.methods.fitted.quenches import Quenches
from bellscope.methods.pauli_channel import PauliChannel
from bellscope.methods.prepare_measure import PrepareMeasure
from bellscope.methods.repeats.method import Repeats
from bellscope.methods.sampled_stabilizers import SampledInputs, SampledStabilizers
from bellscope.methods.shadows import Shadows
from bellscope.methods.snapshots import Snapshots
from bellscope.methods.two_copy import TwoCopy

FOR_PAULIS: list[PauliMethod] = [
    TwoCopy(),
    Direct(),
    Shadows(),
    PrepareMeasure(),
    PauliChannel(),
    CliffordShadows(),
]
FOR_FIDELITY: list[FidelityMethod] = [SampledStabilizers(), SampledInputs(), Snapshots()]
FOR_ENTROPY: list[EntropyMethod] = [BellShots(), RandomBases()]
FOR_LAYERS = [Repeats()]
FOR_HAMILTONIANS: list[HamiltonianMethod] = [Interference(), Quenches(), Chebyshev()]
