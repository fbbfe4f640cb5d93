"""A finished fit, which can go back to its data for what was too large or slow to keep."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from predictand.core.arrays import Array
from predictand.core.estimates import Estimates
from predictand.core.problem import Problem
from predictand.engine.fit import TABLE_CELLS, Outcome, fit
from predictand.errors import InputError
from predictand.inputs.prepare import Prepared

_PROBES = 4096


@dataclass(frozen=True)
class Fitted:
    prepared: Prepared
    outcome: Outcome
    probes: list[Array]  # some of each input's values, to notice a change

    @classmethod
    def of(cls, prepared: Prepared, *, symmetric: bool = False, condition: bool = False) -> Self:
        problem = prepared.problem
        # A singular value decomposition in every cell would cost more than the fit.
        cheap = len(problem.terms) < 2 or math.prod(problem.grid) <= TABLE_CELLS
        outcome = fit(problem, prepared.errors, symmetric=symmetric, condition=condition and cheap)
        return cls(prepared, outcome, _probe(problem))

    @property
    def estimates(self) -> Estimates:
        return self.outcome.estimates

    @cached_property
    def condition(self) -> Array:
        known = self.outcome.condition
        return _present(self._again(condition=True).condition if known is None else known)

    def residuals(self) -> Array:
        """(samples, cells), NaN at gaps."""
        return _present(self._again(residuals=True).residuals)

    def fitted_values(self) -> Array:
        residuals = self.residuals()
        observed = self.prepared.problem.response.read().reshape(residuals.shape)
        return np.subtract(observed, residuals, out=residuals)

    def series(self) -> tuple[Array, Array]:
        """A lone response and its fitted values, less whatever was removed from it."""
        problem, residuals = self.prepared.problem, self.residuals()[:, 0]
        y = problem.response.read().ravel() + 0 * residuals
        if "Removed" in self.prepared.facts:
            nuisance = problem.nuisance[: problem.shared.shape[1]]
            bare = replace(
                problem,
                response=replace(problem.response, values=y[:, None], rows=None),
                shared=problem.shared[:, nuisance],
                precision=problem.precision[nuisance],
                terms=problem.terms[:0],
            )
            y = _present(fit(bare, residuals=True).residuals)[:, 0]
        return y, y - residuals

    def _again(self, condition: bool = False, residuals: bool = False) -> Outcome:
        """Fit again, and insist on the same answer: the inputs were never copied."""
        problem = self.prepared.problem
        probes = zip(self.probes, _probe(problem), strict=True)
        if all(np.array_equal(then, now, equal_nan=True) for then, now in probes):
            outcome = fit(problem, condition=condition, residuals=residuals)
            if _agree(self.estimates, outcome.estimates):
                return outcome
        raise InputError(
            "The data has changed since this fit was made, and this attribute needs it. "
            "Fit again, or fit a copy of data that you mean to change."
        )


def _probe(problem: Problem) -> list[Array]:
    fields = (problem.response, *problem.own, *filter(None, [problem.own_weights]))
    arrays = (problem.shared, *(field.values for field in fields))
    return [
        values.copy() if values.size <= _PROBES else values.flat[:: values.size // _PROBES | 1]
        for values in arrays
    ]


def _agree(a: Estimates, b: Estimates) -> bool:
    """Equal but for rounding, which can differ with the number of threads."""
    pairs = (a.coef, b.coef), (a.mean, b.mean), (a.residual_sd, b.residual_sd)
    return np.array_equal(a.n, b.n) and all(
        np.allclose(then, now, rtol=1e-9, atol=0, equal_nan=True) for then, now in pairs
    )


def _present(values: Array | None) -> Array:
    assert values is not None
    return values
