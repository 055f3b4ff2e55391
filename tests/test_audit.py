"""A quick part of the audit, which has to notice an interval that is too narrow."""

import audit
import pytest

from bellscope.dynamics.inference import Inference
from bellscope.estimators import observable, tally

RUNS = {
    "state, direct, near 0, ε and ±1": 100,
    "observable, direct": 200,
    "hamiltonian, 2,000 queries": 50,
}


@pytest.mark.parametrize("name", RUNS)
def test_intervals_hold_and_are_not_far_too_wide(name):
    found = audit.judge(name, "perfect", RUNS[name])
    assert found.sound and not found.erratic
    assert found.excess < audit.MOST_EXCESS * 1.3, "so few runs give the width only roughly"


def test_intervals_hold_on_the_typical_chip_and_stay_useful():
    found = audit.judge("state, preparation error given", "typical", 30)
    assert found.sound and found.width <= 2 * 0.02


@pytest.mark.parametrize("name", RUNS)
def test_the_audit_fails_when_intervals_are_halved(name, monkeypatch):
    exact, radii, total = tally.mean_interval, Inference.radii, observable.total

    def halved(odd, shots, alpha):
        mean = 1 - 2 * odd / shots.clip(1)
        return tuple((end + mean) / 2 for end in exact(odd, shots, alpha))

    def halved_total(*arguments, **keywords):
        found = total(*arguments, **keywords)
        return found.cut((found.value + found.low) / 2, (found.value + found.high) / 2)

    monkeypatch.setattr(tally, "mean_interval", halved)
    monkeypatch.setattr(Inference, "radii", lambda self, found: radii(self, found) / 2)
    monkeypatch.setattr("bellscope.estimators.rows.total", halved_total)
    assert not audit.judge(name, "perfect", RUNS[name]).sound


def test_a_dissipator_that_mimics_another_is_not_claimed():
    """The drive turns Z into Y, and with these shots the fit takes c(Y0,Y1) for c(Z0,Z1)."""
    assert audit.dissipator_case("perfect", 3).score <= 1
