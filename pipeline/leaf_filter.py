"""Steady a plant's leaf count with a Kalman filter (Kalman 1960) on the count and its rate of increase."""

from typing import NamedTuple

USUAL_RATE, USUAL_RATE_SD = 0.7, 0.5
"""Leaves a day: Arabidopsis makes one every one to three days."""
RATE_DRIFT = 0.01
"""Variance that the rate gains in a day: it may double over two or three weeks."""
LEAST_SD = 0.5
"""Leaves come one at a time, so even a right count is up to this far from the smooth curve."""
DAYS_FOR_A_RATE = 2.5
"""Until the counts span this long, the rate is mostly the prior's and is not reported."""


class LeafState(NamedTuple):
    first_time: float
    time: float
    leaves: float
    rate: float
    leaves_variance: float
    covariance: float
    rate_variance: float

    @property
    def known_rate(self) -> float | None:
        return self.rate if self.time - self.first_time >= DAYS_FOR_A_RATE else None


def update_leaves(state: LeafState | None, time: float, count: int, sd: float) -> LeafState:
    noise = max(sd, LEAST_SD) ** 2
    if state is None:
        return LeafState(time, time, count, USUAL_RATE, noise, 0.0, USUAL_RATE_SD**2)
    days = time - state.time
    if days <= 0:
        return state
    # Photos of one day repeat one another's errors, so together they weigh as one.
    noise /= min(days, 1.0)
    expected = state.leaves + state.rate * days
    variance = (
        state.leaves_variance
        + days * (2 * state.covariance + days * state.rate_variance)
        + RATE_DRIFT * days**3 / 3
    )
    covariance = state.covariance + days * state.rate_variance + RATE_DRIFT * days**2 / 2
    gain, rate_gain = variance / (variance + noise), covariance / (variance + noise)
    return LeafState(
        state.first_time,
        time,
        expected + gain * (count - expected),
        state.rate + rate_gain * (count - expected),
        variance * (1 - gain),
        covariance * (1 - gain),
        state.rate_variance + RATE_DRIFT * days - rate_gain * covariance,
    )
