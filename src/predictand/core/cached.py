"""Attributes that are computed once, by objects that live in many threads."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached(Generic[Value]):
    """`functools.cached_property` without the lock that, in Python 3.11, all instances share."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is None:
            raise AttributeError(self.compute.__name__)
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value
