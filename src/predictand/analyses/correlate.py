"""The correlation of two series, of a series with a field, or of two fields cell by cell."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from predictand.analyses.fitted import Fitted
from predictand.analyses.result import Attribute, Result
from predictand.core.arrays import Array
from predictand.core.inference import critical_t
from predictand.errors import InputError, listing
from predictand.inputs.design import response_columns
from predictand.inputs.model import Model
from predictand.inputs.prepare import prepare, stack
from predictand.inputs.request import Request
from predictand.inputs.seasons import SeasonSpec
from predictand.inputs.timeline import Period
from predictand.inputs.variables import Variable
from predictand.report import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def correlate(
    a: Any,
    b: Any,
    *,
    errors: str = "auto",
    weights: Any = None,
    groups: Any = None,
    dim: str | int | None = None,
    during: Period | None = None,
    season: SeasonSpec | None = None,
    anomalies: bool = False,
    detrend: bool = False,
) -> "Correlation":
    """Pearson's correlation. Options are as for `regress`, with `a` as the predictor.

    Args:
        a, b: Series, tables of series, or fields. Two tables pair their columns by name, and two
            fields their cells.
    """
    request = Request(dim, during, season, anomalies, detrend, weights, groups, errors)
    source = request.reader.open(b, "b")
    firsts, seconds = _paired(request.reader.open(a, "a").variables(), source.variables())
    model = Model.of(seconds, firsts, intercept=True)
    samples = request.samples(model, source)
    first = stack(response_columns([term[0] for term in model.terms], samples), samples)
    second = stack(response_columns(model.responses, samples), samples)
    names = [variable.name for variable in max(seconds, firsts, key=len)]
    # r is symmetric, and a series is much the faster as the predictor.
    swapped = second.is_shared and not first.is_shared
    response, term = (first, second) if swapped else (second, first)
    fitted = Fitted.of(prepare(request, samples, response, names, [term]), symmetric=True)

    estimates = fitted.estimates
    r = np.clip(estimates.standardized_coef[0], -1, 1)
    defined = 1 + 0 * r
    arrays = {
        "r": r,
        "pvalue": estimates.pvalue[0] * defined,
        "dof": estimates.dof[0] * defined,
        "n_eff": estimates.n_eff[0] * defined,
        "n": estimates.n,
        "r2": r**2,
        "rms_error_ratio": np.sqrt((1 - r) * (1 + r)),
    }
    return Correlation(f"Correlation of {first.name} with {second.name}", fitted, arrays, {}, {})


def _paired(a: list[Variable], b: list[Variable]) -> tuple[list[Variable], list[Variable]]:
    if min(len(a), len(b)) < 2:
        return a, b
    by_name = {variable.name: variable for variable in a}
    if unpaired := by_name.keys() ^ {variable.name for variable in b}:
        raise InputError(
            "Two tables are correlated column by column, but only one has "
            f"{listing(sorted(unpaired))}. Give them the same columns, or pass one column."
        )
    return [by_name[variable.name] for variable in b], b


@dataclass(frozen=True, eq=False, repr=False)
class Correlation(Result):
    """The result of `correlate`."""

    r = Attribute("correlation coefficient")
    r2 = Attribute("share of the variance explained")
    rms_error_ratio = Attribute("rms error of a linear forecast, over that of the mean")

    def _limits(self, level: float) -> Array:
        """Limits that are symmetric in Fisher's z = atanh(r)."""
        estimates, r, dof = self._fitted.estimates, self._arrays["r"], self._arrays["dof"]
        with np.errstate(all="ignore"):
            if self._fitted.prepared.errors is None:
                margin = critical_t(level, np.inf) / np.sqrt(dof - 1)
            else:
                # The z of the r that would just be significant, so that limits agree with p.
                scale = estimates.inflation[0] / estimates.residual_dof
                margin = np.arcsinh(critical_t(level, dof) * np.sqrt(scale))
            z = np.arctanh(np.clip(r, -1 + 1e-16, 1 - 1e-16))
            return np.tanh([z - margin, z + margin])

    def _scatter(self, ax: "Axes | None") -> "Axes":
        prepared, (y, fitted) = self._fitted.prepared, self._fitted.series()
        *_, a, b = prepared.problem.names
        if "Removed" in prepared.facts or prepared.problem.own:
            a, b, x = f"{a} (anomaly)", f"{b} (anomaly)", fitted / self._fitted.estimates.coef[0]
        else:
            x = prepared.problem.shared[:, 0]
        title = f"{self._title}: r = {self._arrays['r'][0]:.3f}\n{self._caption()}"
        return plots.draw_scatter(ax, plots.Scale(a, x), plots.Scale(b, y), fitted, title)
