"""Models of the errors. Each says how far the textbook variance of a coefficient is out."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from predictand.core.arrays import Array, dot
from predictand.core.visit import Visit


class Uncertainty(NamedTuple):
    """By term and cell, or broadcastable to that."""

    inflation: Array  # the variance over what independent errors would give
    dof: Array
    n_eff: Array


class ErrorModel(Protocol):
    def gather(self, visit: Visit) -> tuple[Array, ...]:
        """Reduce the series of a few cells to some numbers each, cells last."""

    def finish(self, gathered: tuple[Array, ...], n: Array, dof: Array) -> Uncertainty:
        """Turn those of a whole batch into its uncertainty. `dof` is that of the residuals."""


@dataclass(frozen=True)
class Steps:
    """Where the samples, which are in time order, fall on an even grid."""

    positions: Array

    def spread(self, series: Array, reach: int) -> Array:
        """Series (..., n, c) on the grid, zero at gaps. A gap is cut to just beyond `reach`."""
        if self.positions[-1] - self.positions[0] + 1 == len(self.positions):
            return series
        at = np.append(0, np.cumsum(np.minimum(np.diff(self.positions), reach + 1)))
        grid = np.zeros((*series.shape[:-2], at[-1] + 1, series.shape[-1]), series.dtype)
        grid[..., at, :] = series
        return grid


@dataclass(frozen=True)
class Ar1:
    """The textbook effective sample size: n_eff = n(1 − ρ)/(1 + ρ), with 3 ≤ n_eff ≤ n.

    ρ is the product of the lag-1 autocorrelations of the noise and of the predictor. For a trend
    the second is 1.
    """

    steps: Steps

    def gather(self, visit: Visit) -> tuple[Array, ...]:
        present = self.steps.spread(visit.present, 1)
        paired = present[1:] & present[:-1]
        neighbours = np.zeros(present.shape)
        neighbours[1:] += paired
        neighbours[:-1] += paired

        def autocorrelation(series: Array) -> Array:
            # Burg's estimate, 2Σuₜuₜ₊₁ / Σ(uₜ² + uₜ₊₁²) over whole pairs, stays within ±1.
            u = self.steps.spread(series, 1)
            return np.nan_to_num(2 * dot(u[..., 1:, :], u[..., :-1, :]) / dot(u * neighbours, u))

        return (autocorrelation(visit.influence) * autocorrelation(visit.noise),)

    def finish(self, gathered: tuple[Array, ...], n: Array, dof: Array) -> Uncertainty:
        rho = np.maximum(gathered[0], 0)
        # What is left after the other parameters shrinks; a mean and a slope then cost 2.
        share = np.clip((1 - rho) / (1 + rho), 3 / (dof + 2), 1)
        effective_dof = share * (dof + 2) - 2
        return Uncertainty(dof / effective_dof, effective_dof, share * n)


class Hc3:
    """Errors of unequal variance: Σ (score / (1 − leverage))², near the jackknife."""

    def gather(self, visit: Visit) -> tuple[Array, ...]:
        slack = 1 - visit.leverage
        # The fit passes through a sample of leverage 1, which hides that sample's variance.
        pinned = slack < 1e-10
        boost = np.where(pinned, 0, 1 / slack)
        totals = np.array([_squares(visit.scores(t) * boost) for t in range(len(visit.influence))])
        if pinned.any():
            totals = np.where(_squares(visit.influence * pinned) > 1e-10, np.nan, totals)
        return (totals,)

    def finish(self, gathered: tuple[Array, ...], n: Array, dof: Array) -> Uncertainty:
        return _sandwich(dof * gathered[0], n, dof)


@dataclass(frozen=True)
class Hac:
    """Newey and West's estimate, with Bartlett weights and the factor n/(n − p)."""

    steps: Steps

    @property
    def lags(self) -> int:
        return int(4 * (len(self.steps.positions) / 100) ** (2 / 9))

    def gather(self, visit: Visit) -> tuple[Array, ...]:
        window = self.lags + 1

        def bartlett(scores: Array) -> Array:
            # Σ (1 − |t − s|/window)·uₜuₛ is the mean square of the sums over a moving window.
            running = self.steps.spread(scores, self.lags).cumsum(axis=0)
            inside = running[window:] - running[:-window]
            ends = _squares(running[:window]) + _squares(running[-1] - running[-window:])
            short = max(window - len(running), 0) * running[-1] ** 2
            return (_squares(inside) + ends + short) / window

        return (np.array([bartlett(visit.scores(t)) for t in range(len(visit.influence))]),)

    def finish(self, gathered: tuple[Array, ...], n: Array, dof: Array) -> Uncertainty:
        return _sandwich(n * gathered[0], n, dof)


class Clustered:
    """Errors correlated in any way within G groups, on G − 1 degrees of freedom.

    The small-sample factor is the usual G/(G − 1) · (n − 1)/(n − p).
    """

    def __init__(self, groups: Array) -> None:
        self.order = np.argsort(groups, kind="stable")
        self.starts = np.unique(groups[self.order], return_index=True)[1]

    def gather(self, visit: Visit) -> tuple[Array, ...]:
        totals = [_squares(self._by_group(visit.scores(t))) for t in range(len(visit.influence))]
        groups = np.count_nonzero(self._by_group(visit.present), axis=0)
        return np.array(totals), np.broadcast_to(groups, totals[0].shape)

    def finish(self, gathered: tuple[Array, ...], n: Array, dof: Array) -> Uncertainty:
        totals, groups = gathered
        inflation = totals * (n - 1) * groups / (groups - 1)
        # Scores cancel within every group when the model has a parameter for each.
        undetermined = (groups < 2) | (inflation < 1e-12)
        return _sandwich(np.where(undetermined, np.nan, inflation), n, groups - 1)

    def _by_group(self, series: Array) -> Array:
        return np.add.reduceat(series[self.order], self.starts, axis=0)


class FewClusters(Clustered):
    """Clustered errors that hold for a handful of groups.

    The fit absorbs a share m of each group's common error, so its squared score is scaled by
    1/(1 − m) (Bell and McCaffrey), and Σ(1 − m) degrees of freedom are left between the groups.
    The variance is never taken below the independent one. If the model has a parameter for every
    group, only errors within groups remain, and they count as independent.
    """

    def gather(self, visit: Visit) -> tuple[Array, ...]:
        basis, sizes = visit.series(visit.basis_mixture), self._by_group(visit.present)
        of_means = self._by_group(visit.leverage - np.einsum("pnk,pnk->nk", basis, basis))
        of_terms = sum(self._by_group(series) ** 2 for series in basis) / sizes
        left = np.where(sizes > 0, np.clip(1 - of_means - of_terms, 0, 1), 0)
        boost = np.where(left > 1e-9, left**-0.5, 0)
        terms = range(len(visit.influence))
        totals = np.array([_squares(self._by_group(visit.scores(t)) * boost) for t in terms])
        return totals, np.broadcast_to(left.sum(axis=0), totals[0].shape)

    def finish(self, gathered: tuple[Array, ...], n: Array, dof: Array) -> Uncertainty:
        totals, between = gathered
        saturated = between < 0.5
        inflation = np.where(saturated, 1, np.maximum(totals * dof, 1))
        return _sandwich(inflation, n, np.where(saturated, dof, np.minimum(between, dof)))


def _sandwich(inflation: Array, n: Array, dof: Array) -> Uncertainty:
    return Uncertainty(inflation, dof, n / np.maximum(inflation, 1))


def _squares(series: Array) -> Array:
    return dot(series, series)
