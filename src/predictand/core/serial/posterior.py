"""Weighing the models against band powers, and the variances that follow.

Band j has νⱼ degrees of freedom, and under model m its power is scale·densityₘⱼ·χ²(νⱼ). Counting
only what the fit has left in νⱼ makes this a restricted likelihood, free of the bias that comes
of fitting to residuals.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from predictand.core.arrays import Array, dot
from predictand.core.serial.gaps import Expected
from predictand.core.serial.spectra import Spectra

# No model is exact, so no band counts as more samples than this. Otherwise the many high
# frequencies would choose the model, and a slight misfit there would decide the low ones.
_BAND_TRUST = 12
FEWEST_DOF = 0.5  # of a correlation
_NEGLIGIBLE = -40  # a log weight; lower ones would become denormal numbers, which are slow


@dataclass(frozen=True)
class Posterior:
    """For series that were scaled to a unit sum of squares."""

    density: Array  # (models, bands)
    free: Array  # (bands, c) degrees of freedom
    count: Array  # (c,) how many of them were trusted
    weight: Array  # (series, models, c) not normalised
    misfit: Array  # (series, models, c) count × the model's fitted variance

    @classmethod
    def of(cls, power: Array, free: Array, bank: Spectra, expected: Expected) -> Self:
        """`power` is (series, bands, c)."""
        trusted = np.minimum(free * expected.steadiness, _BAND_TRUST)
        count = trusted.sum(axis=0)
        misfit = _over_bands(expected.inverse, power * (trusted / free))
        baseline = _over_bands(expected.log, trusted / -2)
        baseline += bank.log_prior.astype(power.dtype)[:, None]
        # With the scale integrated out, −2·log L = Σν·log density + Σν·log Σ power/density.
        weight = np.log(misfit)
        weight *= count / -2
        weight += baseline
        weight -= weight.max(axis=1, keepdims=True)
        np.exp(np.maximum(weight, _NEGLIGIBLE, out=weight), out=weight)
        return cls(bank.density.astype(power.dtype), free, count, weight, misfit)

    def coefficient_variance(self, influence: Array) -> tuple[Array, Array]:
        """The variance (t, c) of Σ influence·noise, and the degrees of freedom of its t test.

        `influence` is (t, bands, c) shares of the sum of squares.
        """
        weight = self.weight[0] / self.weight[0].sum(axis=0)
        mean, spread = np.empty((2, len(influence), len(self.count)))
        for term, shares in enumerate(influence):
            # The sandwich formula in the frequency domain, under each model.
            logs = self.density @ (shares / self.count)
            np.log(np.multiply(logs, self.misfit[0], out=logs), out=logs)
            mean[term] = centre = dot(weight, logs)
            logs -= centre
            spread[term] = dot(weight, np.square(logs, out=logs))
        # An error is Student's t if its variance is s²·dof/χ², whose log has the mean
        # log s² + 1/dof and the variance 2/dof. Within one model, dof is `count`.
        return np.exp(mean - spread / 2), 2 / (spread + 2 / self.count)

    def correlation_dof(self, shares: Array) -> Array:
        """The degrees of freedom (c,) of the correlation of two series (2, bands, c)."""
        density = self.density.T @ (self.weight * self.misfit)
        density /= dot(density, self.free)[:, None]
        # Given one series, Var r = Σ its shares × the other's density = 1/(dof + 1).
        given_first, given_second = dot(shares, density[::-1])
        return np.maximum(1 / np.sqrt(given_first * given_second) - 1, FEWEST_DOF)


def _over_bands(table: Array, values: Array) -> Array:
    """Sum a table (k, models, bands) times values (..., bands, c) to (..., models, c)."""
    if len(table) == 1:
        return table[0] @ values
    return (table @ values.mT[..., None])[..., 0].mT
