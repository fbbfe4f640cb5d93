"""The correlation of two series, of a series with a field, or of two fields cell by cell."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from predictand.analyses.correlation import Correlation
from predictand.analyses.fitted import Fitted
from predictand.analyses.lazy import lazy_on_dask
from predictand.analyses.pairs import Coefficients
from predictand.core.arrays import Array
from predictand.core.error_models import Ar1
from predictand.core.pairwise import pairwise_correlations
from predictand.core.serial import Serial
from predictand.engine import threads
from predictand.engine.remainders import in_ranks
from predictand.errors import InputError, NoRowsError, listing, unknown
from predictand.inputs.columns import Column
from predictand.inputs.design import response_columns, term_columns
from predictand.inputs.model import MOST_COLUMNS, Model
from predictand.inputs.prepare import Prepared, prepare, stack
from predictand.inputs.request import Request, whole_lag
from predictand.inputs.samples import Samples
from predictand.inputs.seasons import SeasonSpec, is_pair
from predictand.inputs.timeline import Period
from predictand.inputs.variables import Source, Variable

METHODS = ("pearson", "spearman")
MOST_LAGS = 10_001
_LAGS_A_PASS = 32


@lazy_on_dask
def correlate(
    a: Any,
    b: Any = None,
    *,
    lags: int | Iterable[int] | None = None,
    control: Any = None,
    method: str = "pearson",
    errors: str = "auto",
    weights: Any = None,
    groups: Any = None,
    dim: str | int | None = None,
    during: Period | None = None,
    season: SeasonSpec | None = None,
    anomalies: bool = False,
    detrend: bool = False,
) -> Correlation:
    """Correlate `a` with `b`. Options not described here are as for `regress`.

    Args:
        a, b: Series, tables of series, or fields. Two tables pair their columns by name, and two
            fields their cells. Without `b`, every pair of the columns of `a` is correlated.
        lags: Time steps by which `a` leads: lag k pairs a[t] with b[t + k]. One number k stands
            for every lag from −k to k.
        control: Series or fields to hold fixed, at the times of `b`, for a partial correlation.
        method: "pearson", or "spearman" for ranks.
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if method == "spearman" and weights is not None:
        raise InputError("Ranks take no weights. Leave out weights=, or use method='pearson'.")
    if b is None and (lags is not None or is_pair(season)):
        option = "lags=" if lags is not None else "A pair of seasons"
        raise InputError(f"{option} needs two arguments, so that one of them can lead.")
    request = Request(dim, during, season, anomalies, detrend, weights, groups, errors)
    request = replace(request, needs_time=lags is not None)
    reader = request.reader
    if b is None:
        source = of_a = reader.open(a, "x", columns=True)
    else:
        source, of_a = reader.open_pair(b, a, "ba")
    controls = _controls(control, source, request)
    seconds = source.variables(without=(weights, groups, *(c.name for c in controls if b is None)))
    firsts = [] if b is None else _paired(of_a.variables(), seconds)

    model = Model.of(seconds, firsts, intercept=True).with_terms(controls)
    samples = request.samples(model, source, leading=model.predictor_keys[: len(firsts)])
    columns = response_columns(model.responses, samples)
    held = term_columns(replace(model, terms=model.terms[len(firsts) :]), samples, 0, columns)
    names = [variable.name for variable in max(seconds, firsts, key=len)]
    pairing = _Pairing(request, samples, stack(columns, samples), names, held, method)
    if b is None:
        return _matrix(pairing, columns)

    def first_at(lag: int) -> Column:
        terms = [term[0] for term in model.terms[: len(firsts)]]
        return stack(response_columns(terms, samples, lag), samples)

    first = first_at(0)
    title = f"{pairing.kind} of {first.name} with {pairing.second.name}"
    if lags is not None:
        return _lagged(title, pairing, first_at, _lags(lags))
    fitted = pairing.fit(pairing.prepare(first))
    return Correlation.of(title, fitted, Coefficients.of(fitted), {})


@dataclass(frozen=True)
class _Pairing:
    """Everything about a correlation but its first variable."""

    request: Request
    samples: Samples
    second: Column
    names: list[str]
    controls: list[Column]
    method: str

    @property
    def kind(self) -> str:
        words = "partial " * bool(self.controls) + "rank " * (self.method == "spearman")
        return f"{words}correlation".capitalize()

    def prepare(self, first: Column) -> Prepared:
        # r is symmetric, and a series is much the faster as the predictor.
        swapped = self.second.is_shared and not first.is_shared
        response, term = (first, self.second) if swapped else (self.second, first)
        prepared = prepare(self.request, self.samples, response, self.names, [term], self.controls)
        if self.method == "spearman":
            return replace(prepared, restate=partial(in_ranks, removed=prepared.removed))
        return prepared

    def prepare_if_paired(self, first: Column) -> Prepared | None:
        with suppress(NoRowsError):
            return self.prepare(first)
        return None

    def fit_first_of(self, firsts: Iterable[Column]) -> Fitted:
        """The first correlation that has any samples."""
        for prepared in filter(None, map(self.prepare_if_paired, firsts)):
            return self.fit(prepared)
        raise InputError(f"No rows are left in which {self.second.name!r} has a partner.")

    def fit(self, prepared: Prepared) -> Fitted:
        return Fitted.of(prepared, symmetric=True)


def _lagged(
    title: str, pairing: _Pairing, first_at: Callable[[int], Column], lags: list[int]
) -> Correlation:
    """Each series' own noise is the same at every lag, so it is modelled once, at lag 0.

    That fails for what a control leaves of a series, and in a cell with few pairs at lag 0.
    """
    unlagged = pairing.prepare_if_paired(first_at(0))
    reference = pairing.fit(unlagged) if unlagged else pairing.fit_first_of(map(first_at, lags))
    base = at_zero = Coefficients.of(reference)
    errors = unlagged.errors if unlagged and not pairing.controls else None
    if unlagged and isinstance(errors, Serial) and len(errors.seasons):
        # A lag may bring the two series' most variable seasons together.
        base = Coefficients.of(
            pairing.fit(replace(unlagged, errors=replace(errors, any_phase=True)))
        )
    maps: dict[int, Prepared] = {}  # for field tests

    shares_noise = isinstance(errors, Ar1 | Serial)

    def at(batch: list[int]) -> Iterator[Coefficients]:
        """Chunked fields are read once for a whole batch of lags."""
        paired = {lag: p for lag in batch if (p := pairing.prepare_if_paired(first_at(lag)))}
        maps.update({lag: p for lag, p in paired.items() if p.layout.cells > 1})
        own = {
            lag: replace(p, errors=None) if shares_noise else p for lag, p in paired.items() if lag
        }
        fits = dict(zip(own, Fitted.all_of(list(own.values()), True, {}), strict=True))
        for lag in batch:
            if lag not in fits:
                yield at_zero if lag in paired else Coefficients.blank(len(base.r))
            elif shares_noise:
                yield _with_noise(
                    Coefficients.of(fits[lag]), base, partial(pairing.fit, paired[lag])
                )
            else:
                yield Coefficients.of(fits[lag])

    size = _LAGS_A_PASS if reference.prepared.problem.is_chunked else 1
    batches = (lags[start : start + size] for start in range(0, len(lags), size))
    stacked = Coefficients.stack(chain.from_iterable(map(at, batches)), len(lags))
    return Correlation.of(title, reference, stacked, {"lag": tuple(lags)}, maps)


def _with_noise(plain: Coefficients, base: Coefficients, fit: Callable[[], Fitted]) -> Coefficients:
    """Independent tests given the noise of `base`, or their own where that saw too little."""
    shared = plain.with_noise_of(base)
    unseen = ~np.isnan(plain.r) & ((base.n < 0.9 * plain.n) | np.isnan(base.r + base.dof))
    if not unseen.any():
        return shared
    own = Coefficients.of(fit())
    return Coefficients(*(np.where(unseen, *parts) for parts in zip(own, shared, strict=True)))


def _matrix(pairing: _Pairing, columns: list[Column]) -> Correlation:
    """Plain correlations come from cross-products; the rest are fitted a row at a time."""
    size = len(columns)
    if not 2 <= size <= MOST_COLUMNS:
        raise InputError(
            f"A correlation matrix needs from 2 to {MOST_COLUMNS:,} variables, not {size}. "
            "Give a table, or two arguments: correlate(a, b)."
        )
    reference = pairing.fit_first_of(_fullest_first(columns))
    prepared, cells = reference.prepared, reference.prepared.layout.cells
    plain: list[Coefficients | None] = [None] * size
    if prepared.is_plain and cells == size:
        table = pairing.second.field.values
        complete = bool((reference.estimates.n == len(table)).all())
        with np.errstate(all="ignore"):
            r, n, safe = pairwise_correlations(table, complete, threads.run)
        plain = [
            Coefficients.independent(r[i], n[i]) if safe[i].all() else None for i in range(size)
        ]

    def at(i: int) -> Coefficients:
        if known := plain[i]:
            return known
        row = pairing.prepare_if_paired(columns[i])
        return Coefficients.of(pairing.fit(row)) if row else Coefficients.blank(cells)

    stacked = Coefficients.stack(map(at, range(size)), size)
    own: Array = np.eye(size, dtype=bool).repeat(cells // size, axis=1)
    title = f"{pairing.kind}s among {pairing.second.name}"
    # The rows that the fullest variable lacks are not dropped from the other pairs.
    reference = replace(reference, prepared=replace(prepared, notes=pairing.samples.notes))
    return Correlation.of(title, reference, stacked.untested(own), {"variable": pairing.names})


def _fullest_first(columns: list[Column]) -> Iterator[Column]:
    def gaps(column: Column) -> int:
        return int(column.is_shared and np.count_nonzero(np.isnan(column.field.values)))

    # If the first is complete, the rest need seldom be counted.
    yield from columns[: not gaps(columns[0])]
    yield from sorted(columns, key=gaps)


def _controls(control: Any, source: Source, request: Request) -> list[Variable]:
    names = [control] if isinstance(control, str) else control
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return [source[name] for name in names]
    if control is None:
        return []
    return request.reader.open(control, "control", columns=True).variables()


def _paired(a: list[Variable], b: list[Variable]) -> list[Variable]:
    """The variables of `a`, in the order of their partners in `b`."""
    if not a:
        raise InputError("The first argument holds no variables.")
    if min(len(a), len(b)) < 2:
        return a
    by_name = {variable.name: variable for variable in a}
    if unpaired := by_name.keys() ^ {variable.name for variable in b}:
        raise InputError(
            "Two tables are correlated column by column, but only one has "
            f"{listing(sorted(unpaired))}. Give them the same columns, or pass one column."
        )
    return [by_name[variable.name] for variable in b]


def _lags(lags: int | Iterable[int]) -> list[int]:
    if isinstance(lags, np.ndarray):
        lags = lags.tolist()
    if not isinstance(lags, Iterable):
        if whole_lag(lags) < 0:
            raise InputError(
                f"lags={lags} would run from {-lags} to {lags}. For one lag give [{lags}]."
            )
        lags = range(-lags, lags + 1)
    chosen = [whole_lag(lag) for lag, _ in zip(lags, range(MOST_LAGS + 1), strict=False)]
    if not 0 < len(chosen) <= MOST_LAGS:
        raise InputError(f"lags= must hold from 1 to {MOST_LAGS:,} lags.")
    return list(dict.fromkeys(chosen))
