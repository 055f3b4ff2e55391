"""Draw the README's picture."""

from pathlib import Path

import bellscope as bs

DOCS = Path(__file__).parent
examples = DOCS.parent / "examples"
gate = bs.learn_channel(examples / "noisy_cz.qasm", "all", queries=1e6, seed=1)
gate.plot(intended=examples / "cz.qasm").savefig(DOCS / "gate.png", dpi=70)
