"""What every result has: attributes in the caller's own types, tables, a summary and a plot."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import predictand
from predictand.analyses.fitted import Fitted
from predictand.core.arrays import Array
from predictand.core.inference import discoveries
from predictand.errors import InputError, require, unknown
from predictand.inputs.layout import Layout, Leading
from predictand.report import plots
from predictand.report.summary import Summary, number, probability

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

BOUNDS = {"bound": ("lower", "upper")}
# More fits than this are summarised as a field, and not listed.
_LISTED_CELLS = 12


class Attribute:
    """A reported array. The description becomes its docstring and its `long_name`."""

    def __init__(self, description: str) -> None:
        self.__doc__ = description

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, result: "Result | None", owner: type) -> Any:
        return self if result is None else result._wrap(self.name, result._array(self.name))


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    _title: str
    _fitted: Fitted
    _arrays: Mapping[str, Array]  # (cells,), or (terms or lags, cells); the estimate first
    _units: Mapping[str, str | None]
    _leading: Leading  # the name and labels of the axis before the cells, if there is one

    pvalue = Attribute("two-sided p-value")
    dof = Attribute("degrees of freedom of the test")
    n = Attribute("number of samples used")
    n_eff = Attribute("effective number of independent samples")

    def conf_int(self, level: float = 0.95) -> Any:
        """Confidence limits. The axis of lower and upper comes after any term or lag axis."""
        limits = np.moveaxis(self._limits(level), 0, -2)
        attrs = {"long_name": f"{100 * level:g}% confidence limits"}
        units = self._units.get(self._estimate)
        return self._layout.wrap(
            limits, "conf_int", {**self._leading, **BOUNDS}, **attrs, units=units
        )

    def significant(self, alpha: float = 0.05, term: str | None = None) -> Any:
        """Which tests stand when the false discovery rate over all cells is held to `alpha`."""
        if term is not None:
            raise InputError("Only a regression has terms. Leave out term=.")
        return self._wrap_significant(self._discoveries(alpha), alpha, self._leading)

    def to_dataframe(self) -> "pd.DataFrame":
        """A tidy table, with 95% limits: a row for each cell and each term or lag."""
        lower, upper = self._limits(0.95)
        return self._layout.to_frame({**self._all(), "lower": lower, "upper": upper}, self._leading)

    def to_dataset(self) -> "xr.Dataset":
        """The attributes as the variables of a CF dataset."""
        variables = {}
        for name, values in self._all().items():
            leading, described = self._describe(name, values)
            variables[name] = self._layout.to_xarray(values, name, leading, **described)
        attrs = {
            "Conventions": "CF-1.11",
            "title": self._title,
            "source": f"predictand {predictand.__version__}",
            **{name.lower(): fact for name, fact in self._fitted.prepared.facts.items()},
            **({"comment": " ".join(notes)} if (notes := self._notes()) else {}),
        }
        return require("xarray", "netcdf").Dataset(variables, attrs=attrs).copy(deep=True)

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain Python for JSON, keyed by term or lag. NaN becomes None."""
        layout = self._layout

        def plain(values: Array) -> Any:
            if values.ndim > 1:
                (labels,) = self._leading.values()
                return {str(label): plain(row) for label, row in zip(labels, values, strict=True)}
            cells = np.ma.masked_invalid(values).reshape(layout.shape)
            several = len(layout.responses) > 1
            return (
                dict(zip(layout.responses, cells.tolist(), strict=True))
                if several
                else cells.tolist()
            )

        lower, upper = self._limits(0.95)
        arrays = {**self._all(), "lower": lower, "upper": upper}
        facts = {name.lower(): fact for name, fact in self._fitted.prepared.facts.items()}
        return {**{name: plain(values) for name, values in arrays.items()}, **facts}

    def plot(self, ax: "Axes | None" = None, **where: Any) -> "Axes":
        """A map, a profile or a scatter plot, whichever suits. Returns the axes.

        Keywords pick a label along any dimension, as in `term="soi"` or `level=850`. Of a
        dimension that is left over, the first label is shown.
        """
        labels = {**self._leading, **self._layout.labels}
        where = self._plotted_by_default() | where
        for dim in where.keys() - labels.keys():
            raise unknown("dimension", dim, labels)
        free = [dim for dim in labels if dim not in where and len(labels[dim]) > 1]
        if self._layout.cells == 1 and not free:
            return self._scatter(ax)
        shown = [dim for dim in free if dim != "response"][-2:] or free
        picks = {d: _place(d, labels[d], where.get(d)) for d in labels if d not in shown}
        index = tuple(picks.get(dim, slice(None)) for dim in labels)
        shape = tuple(map(len, labels.values()))

        def pick(values: Array) -> Array:
            return values.reshape(shape)[index]

        picked = [f"{d} = {labels[d][i]}" for d, i in picks.items() if len(labels[d]) > 1]
        title = f"{', '.join([self._title, *picked])}\n{self._caption()}"
        units = self._units_of_estimate(picks)
        label = f"{self._estimate} ({units})" if units and units != "1" else self._estimate
        estimate = pick(self._arrays[self._estimate])
        scales = [plots.Scale(dim, labels[dim]) for dim in shown]
        if len(shown) < 2:
            limits = np.array([pick(bound) for bound in self._limits(0.95)])
            across = scales[0] if scales else plots.Scale("", [""])
            along = plots.Scale(f"{label}, with 95% limits", np.atleast_1d(estimate))
            return plots.draw_profile(ax, across, along, limits.reshape(2, -1), title)
        significant = pick(self._discoveries(0.05))
        if shown[0].casefold().startswith("lon"):
            scales, estimate, significant = scales[::-1], estimate.T, significant.T
        colour = plots.Scale(f"{label}; dots: significant at a 5% false discovery rate", estimate)
        return plots.draw_map(ax, scales[1], scales[0], colour, significant, title)

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    @abstractmethod
    def _limits(self, level: float) -> Array:
        """(2, ..., cells)"""

    @abstractmethod
    def _scatter(self, ax: "Axes | None") -> "Axes":
        """Plot the samples of a lone fit."""

    @property
    def _layout(self) -> Layout:
        return self._fitted.prepared.layout

    @property
    def _estimate(self) -> str:
        return next(iter(self._arrays))

    def _array(self, name: str) -> Array:
        return self._arrays[name]

    def _all(self) -> Mapping[str, Array]:
        return self._arrays

    def _describe(self, name: str, values: Array) -> tuple[Leading, dict[str, Any]]:
        attrs = {"long_name": getattr(type(self), name).__doc__, "units": self._units.get(name)}
        return self._leading if values.ndim > 1 else {}, attrs

    def _wrap(self, name: str, values: Array) -> Any:
        leading, attrs = self._describe(name, values)
        return self._layout.wrap(values, name, leading, **attrs)

    def _wrap_significant(self, values: Array, alpha: float, leading: Leading) -> Any:
        long_name = f"significant at a false discovery rate of {alpha:g}"
        return self._layout.wrap(values, "significant", leading, long_name=long_name)

    def _discoveries(self, alpha: float) -> Array:
        return discoveries(self._arrays["pvalue"], alpha)

    def _plotted_by_default(self) -> dict[str, Any]:
        return {}

    def _units_of_estimate(self, picks: Mapping[str, int]) -> str | None:
        return self._units.get(self._estimate)

    def _caption(self) -> str:
        facts = self._fitted.prepared.facts
        return "; ".join(filter(None, [facts.get("Period"), f"errors: {facts['Errors']}"]))

    def _facts(self) -> dict[str, str]:
        return {}

    def _notes(self) -> list[str]:
        return list(self._fitted.prepared.notes)

    def _summary(self) -> Summary:
        layout, n = self._layout, self._arrays["n"]
        facts = {"Samples": spread(np.where(n > 0, n, np.nan), 9) if n.any() else "0"}
        if layout.grid.shape:
            used = np.count_nonzero(n.reshape(-1, layout.cells).any(axis=0))
            sizes = " × ".join(f"{len(labels)} {dim}" for dim, labels in layout.labels.items())
            facts["Cells"] = f"{used:,} with data, of {sizes}"
        facts |= self._fitted.prepared.facts | self._facts()
        names, table = self._listing() if layout.cells <= _LISTED_CELLS else self._digest()
        return Summary(self._title, facts, names | table, self._notes(), labels=len(names))

    def _listing(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The labels and the numbers of a table with a row for every test."""
        labels = {**self._leading, **self._layout.labels}
        rows = list(itertools.product(*labels.values()))
        names = {dim: [str(row[i]) for row in rows] for i, dim in enumerate(labels)}
        arrays, (lower, upper) = self._arrays, self._limits(0.95)
        columns = {name: arrays[name] for name in (self._estimate, "stderr") if name in arrays}
        columns |= {"95% lower": lower, "upper": upper}
        table = {name: [number(v) for v in values.ravel()] for name, values in columns.items()}
        table["pvalue"] = [probability(p) for p in arrays["pvalue"].ravel()]
        if self._fitted.prepared.errors:
            table["n_eff"] = [number(np.round(v, 1), 9) for v in arrays["n_eff"].ravel()]
        return names, table

    def _digest(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The labels and the numbers of a table that sums up the cells."""
        estimates = np.atleast_2d(self._arrays[self._estimate])
        tested = np.atleast_2d(~np.isnan(self._arrays["pvalue"])).sum(axis=1)
        found = np.atleast_2d(self._discoveries(0.05)).sum(axis=1)
        quantiles = np.array([_quantiles(row, (0, 0.5, 1)) for row in estimates]).T
        headers = f"least {self._estimate}", "median", "greatest"
        table = {h: [number(v, 4) for v in q] for h, q in zip(headers, quantiles, strict=True)}
        table["significant at 5% FDR"] = [
            f"{some:,} of {total:,} ({some / total:.0%})" if total else "-"
            for some, total in zip(found, tested, strict=True)
        ]
        return {dim: list(map(str, labels)) for dim, labels in self._leading.items()}, table


def spread(values: Array, digits: int = 4) -> str:
    """One number, or the range of those that differ from cell to cell."""
    least, median, greatest = (number(v, digits) for v in _quantiles(values, (0, 0.5, 1)))
    return least if least == greatest else f"{least} to {greatest}, median {median}"


def _quantiles(values: Array, shares: tuple[float, ...]) -> Array:
    known = values[~np.isnan(values)]
    return (
        np.quantile(known, shares, method="nearest") if known.size else np.full(len(shares), np.nan)
    )


def _place(dim: str, labels: Any, wanted: Any) -> int:
    if wanted is None:
        return 0
    matches = [i for i, label in enumerate(labels) if label == wanted or str(label) == str(wanted)]
    if not matches:
        raise unknown(dim, wanted, labels)
    return matches[0]
