"""What every back end offers."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

from bellscope.backends.runner import Runner
from bellscope.backends.subjects import Subject
from bellscope.runs.record import Record
from bellscope.runs.setup import Kind


@runtime_checkable
class Backend(Protocol):
    """Whatever runs a plan's circuits: a `Simulator`, a `Device`, or your own subclass of `Lab`.

    bellscope calls these methods, and `Lab` supplies both.

    >>> import bellscope as bs
    >>> isinstance(bs.Simulator(), bs.Backend)
    True
    """

    def runner_for(self, record: Record, subject: Subject | None) -> Runner:
        """What fills the rounds of this `record`, with the `subject` if the run holds one."""

    def plan_defaults(self, kind: Kind, seed: int | None) -> tuple[Backend, dict[str, Any]]:
        """The back end to `learn` a `kind` on with this `seed`, and the keywords it suggests."""
        return self, {}
