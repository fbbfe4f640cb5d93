"""Terms to columns: interactions, and the coding of categories."""

import ast
import itertools
import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from predictand.core.arrays import EPS, Array
from predictand.errors import InputError, listing
from predictand.inputs.columns import Column, derived, product
from predictand.inputs.expressions import Evaluator, Memory
from predictand.inputs.model import MOST_COLUMNS, Model
from predictand.inputs.samples import Samples


def response_columns(expressions: list[ast.expr], samples: Samples, lag: int = 0) -> list[Column]:
    evaluator = Evaluator(samples, lag)
    columns = [column for node in expressions for column in evaluator.columns(node)]
    for column in columns:
        if column.levels is not None:
            raise InputError(
                f"{column.name!r} holds text or categories, such as {column.levels[0]!r}, "
                "where numbers are needed. Choose the variables to use."
            )
    return columns


def term_columns(
    model: Model,
    samples: Samples,
    lag: int,
    others: list[Column],
    memory: Memory | None = None,
    wide: bool = False,
) -> list[Column]:
    """The design. Gaps in `others` help to decide which levels of a category are in use."""
    memory = memory or Memory()
    evaluator = Evaluator(samples, lag, memory)
    numbers: dict[str, int] = {}  # of each factor, by its text
    factors: list[list[Column]] = []

    def number(node: ast.expr) -> int:
        key = node.id if isinstance(node, ast.Name) else ast.unparse(node)
        if key not in numbers:
            numbers[key] = len(factors)
            factors.append(evaluator.columns(node))
        return numbers[key]

    terms = [[number(node) for node in term] for term in model.terms]
    is_category = [columns[0].levels is not None for columns in factors]
    products = [dict.fromkeys(term, False) for term in terms]
    if any(is_category):
        from predictand.inputs.formula import contrasts

        used = np.ones(samples.size, bool)
        for column in itertools.chain(others, *factors):
            if column.is_shared:
                used &= ~np.isnan(column.field.values)
        factors = [[_in_use(column, used, memory) for column in columns] for columns in factors]
        kinds = tuple(tuple((i, is_category[i]) for i in term) for term in terms)
        spans = contrasts(kinds, model.intercept)
        products = [part for span in spans for part in span]

    def width(i: int, reduced: bool) -> int:
        return len(factors[i][0].levels or ()) - reduced if is_category[i] else len(factors[i])

    count = sum(math.prod(itertools.starmap(width, part.items())) for part in products)
    if not wide or count > len(terms):
        _refuse_too_many(count, math.inf if wide else samples.size, [c[0] for c in factors])
    design: dict[str, Column] = {}
    texts = list(numbers)
    for part in products:
        # x + poly(x, 2) names x twice, and means it once.
        for column in _products([(factors[i], reduced) for i, reduced in part.items()], design):
            design[column.name] = column
            memory.factors[column.name] = tuple((texts[i], part[i]) for i in part)
    for text, columns in zip(texts, factors, strict=True):
        if text.startswith("quadratic("):
            _narrow_surface(text, columns, memory)
    # A column's powers are made from its rounded values, so among them it counts as exact.
    for name in {name.rpartition("^")[0] for name in design} & design.keys():
        design[name] = replace(design[name], field=replace(design[name].field, precision=EPS))
    return list(design.values())


def _narrow_surface(text: str, columns: list[Column], memory: Memory) -> None:
    """Each column of a surface is remembered as that of the smallest surface which has it."""
    call = ast.parse(text, mode="eval").body
    if isinstance(call, ast.Call):
        singles = [(ast.unparse(argument),) for argument in call.args]
        pairs = itertools.combinations(itertools.chain(*singles), 2)
        for column, own in zip(columns, [*singles, *singles, *pairs], strict=True):
            if memory.factors.get(column.name) == ((text, False),):
                memory.factors[column.name] = ((f"quadratic({', '.join(own)})", False),)


def replayed_columns(names: Sequence[str], samples: Samples, memory: Memory) -> list[Column]:
    """Some columns of an earlier design, from other samples."""
    evaluator = Evaluator(samples, 0, replace(memory, replaying=True))

    @cache
    def factor(text: str) -> list[Column]:
        node = ast.Name(text) if text.isidentifier() else ast.parse(text, mode="eval").body
        return [_as_before(column, memory) for column in evaluator.columns(node)]

    design: dict[str, Column] = {}
    for name in names:
        if name not in design:
            part = [(factor(text), reduced) for text, reduced in memory.factors[name]]
            design |= {column.name: column for column in _products(part, design)}
    return [design[name] for name in names]


def _products(part: list[tuple[list[Column], bool]], known: Container[str]) -> Iterator[Column]:
    """Every product of one column from each factor, which may give up its first level."""
    for columns in itertools.product(*itertools.starmap(_coded, part)):
        if (name := ":".join(column.name for column in columns)) not in known:
            yield product(name, columns)


def _in_use(column: Column, used: Array, memory: Memory) -> Column:
    """A category with only the levels that some usable sample has."""
    if column.levels is None:
        return column
    codes = column.field.values[used].astype(np.intp)
    is_seen = np.bincount(codes) > 0
    seen = np.flatnonzero(is_seen)
    if len(seen) == 1:
        raise InputError(
            f"{column.name!r} has the one level {column.levels[seen[0]]!r} in the rows used, "
            "so there is nothing to compare. Leave it out."
        )
    values = np.full(len(used), np.nan)
    values[used] = (np.cumsum(is_seen) - 1)[codes]
    memory.levels[column.name] = levels = tuple(column.levels[i] for i in seen)
    return replace(derived(column.name, values), levels=levels)


def _as_before(category: Column, memory: Memory) -> Column:
    """A category with the levels that were in use, in their order."""
    if category.levels is None:
        return category
    codes = np.nan_to_num(category.field.values, nan=-1).astype(np.intp)
    own, levels = category.levels, memory.levels[category.name]
    places = {level: place for place, level in enumerate(levels)}
    if unseen := [own[i] for i in np.unique(codes[codes >= 0]) if own[i] not in places]:
        raise InputError(
            f"{category.name!r} has the level {listing(unseen)}, which the fit never saw. "
            f"It knows {listing(levels)}."
        )
    values = np.array([*(places.get(level, np.nan) for level in own), np.nan])[codes]
    return replace(derived(category.name, values), levels=levels)


def _coded(columns: list[Column], reduced: bool) -> list[Column]:
    category = columns[0]
    if category.levels is None:
        return columns
    codes = category.field.values
    if not category.levels:
        return [replace(category, levels=None)]
    gaps = codes * 0
    return [
        derived(f"{category.name}[{'T.' * reduced}{level}]", (codes == code) + gaps)
        for code, level in list(enumerate(category.levels))[reduced:]
    ]


def _refuse_too_many(count: int, samples: float, factors: list[Column]) -> None:
    largest = max(factors, key=lambda column: len(column.levels or ()), default=None)
    levels = len(largest.levels or ()) if largest else 0
    if count <= 1 or (max(count, levels) < samples and count <= MOST_COLUMNS):
        return
    cure = "Use fewer, or a method for many predictors such as pcr or ridge."
    if largest and levels > count / 2:
        cure = f"{largest.name!r} is a category with {levels:,} levels. Leave it out."
    limit = f"the limit is {MOST_COLUMNS:,}" if count > MOST_COLUMNS else f"only {samples} samples"
    raise InputError(f"There are {count:,} predictors and {limit}. {cure}")
