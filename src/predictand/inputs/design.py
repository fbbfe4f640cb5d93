"""Terms to columns: interactions, and the coding of categories."""

import ast
import itertools
import math
from dataclasses import replace

import numpy as np

from predictand.core.arrays import EPS, Array
from predictand.errors import InputError
from predictand.inputs.columns import Column, derived, product
from predictand.inputs.expressions import Evaluator
from predictand.inputs.model import MOST_COLUMNS, Model
from predictand.inputs.samples import Samples


def response_columns(expressions: list[ast.expr], samples: Samples, lag: int = 0) -> list[Column]:
    columns = [column for node in expressions for column in Evaluator(samples, lag).columns(node)]
    for column in columns:
        if column.levels is not None:
            raise InputError(
                f"{column.name!r} holds text or categories, such as {column.levels[0]!r}, "
                "where numbers are needed."
            )
    return columns


def term_columns(model: Model, samples: Samples, lag: int, others: list[Column]) -> list[Column]:
    """The design. Gaps in `others` help to decide which levels of a category are in use."""
    evaluator = Evaluator(samples, lag)
    numbers: dict[str, int] = {}
    factors: list[list[Column]] = []

    def number(node: ast.expr) -> int:
        key = node.id if isinstance(node, ast.Name) else ast.dump(node)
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
        factors = [[_in_use(column, used) for column in columns] for columns in factors]
        spans = contrasts([[(i, is_category[i]) for i in term] for term in terms], model.intercept)
        products = [part for span in spans for part in span]

    def width(i: int, reduced: bool) -> int:
        return len(factors[i][0].levels or ()) - reduced if is_category[i] else len(factors[i])

    count = sum(math.prod(itertools.starmap(width, part.items())) for part in products)
    _refuse_too_many(count, samples.size, [columns[0] for columns in factors])
    design: dict[str, Column] = {}
    for part in products:
        options = [_coded(factors[i], reduced) for i, reduced in part.items()]
        for columns in itertools.product(*options):
            # x + poly(x, 2) names x twice, and means it once.
            name = ":".join(column.name for column in columns)
            if name not in design:
                design[name] = product(name, columns)
    # A column's powers are made from its rounded values, so among them it counts as exact.
    for name in {name.rpartition("^")[0] for name in design} & design.keys():
        design[name] = replace(design[name], field=replace(design[name].field, precision=EPS))
    return list(design.values())


def _in_use(column: Column, used: Array) -> Column:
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
    return replace(derived(column.name, values), levels=tuple(column.levels[i] for i in seen))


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


def _refuse_too_many(count: int, samples: int, factors: list[Column]) -> None:
    largest = max(factors, key=lambda column: len(column.levels or ()), default=None)
    levels = len(largest.levels or ()) if largest else 0
    if count <= 1 or (max(count, levels) < samples and count <= MOST_COLUMNS):
        return
    cure = "Use fewer, or a method for many predictors such as pcr or ridge."
    if largest and levels > count / 2:
        cure = f"{largest.name!r} is a category with {levels:,} levels. Leave it out."
    limit = f"the limit is {MOST_COLUMNS:,}" if count > MOST_COLUMNS else f"only {samples} samples"
    raise InputError(f"There are {count:,} predictors and {limit}. {cure}")
