"""What a simulated readout does to the bits of a shot."""

import numpy as np
import stim

from bellscope.arrays import Bytes, Floats
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.flips import BATCH_BITS, stim_seed
from bellscope.runs.blocks import Block
from bellscope.runs.shots import pack, unpack


def misread(
    shots: Bytes, block: Block, faults: Faults, lateness: Floats, rng: np.random.Generator
) -> None:
    """Change packed shots in place. Circuit j ran when `lateness[j]` of the round had."""
    if not (any(faults.readout_error) or faults.crosstalk or faults.correlated_readout):
        return
    wires, source = block.wires, stim.FlipSimulator(batch_size=1, seed=stim_seed(rng))
    used, batch = pack(np.ones((1, wires), bool)), BATCH_BITS // wires
    growth = np.repeat(1 + faults.drift * lateness, block.shots) if faults.drift else np.ones(0)

    def events(chance: float, like: Bytes) -> Bytes:
        drawn = source.generate_bernoulli_samples(8 * like.size, p=chance, bit_packed=True)
        return np.asarray(drawn.reshape(like.shape) & used, np.uint8)

    for first in range(0, len(shots), batch):
        part = shots[first : first + batch]
        if faults.crosstalk or faults.correlated_readout:
            bits = unpack(part, wires)
            copied, together = (
                unpack(events(chance, part), wires - 1)
                for chance in (faults.crosstalk, faults.correlated_readout)
            )
            bits[:, 1:] ^= copied & (bits[:, 1:] ^ bits[:, :-1])
            bits[:, 1:] ^= together
            bits[:, :-1] ^= together
            part[:] = pack(bits)
        if faults.drift:
            uniforms = rng.random((len(part), wires), np.float32)
            scale = growth[first : first + batch, None].astype(np.float32)
            up, down = (pack(uniforms < chance * scale) for chance in faults.readout_error)
        else:
            up, down = (events(chance, part) for chance in faults.readout_error)
        part ^= (~part & up) | (part & down)
