"""Refuses draws from a random generator that was copied: every worker would draw the same numbers.

NumPy draws in C, unseen. So a worker compares each generator's state before and after a task.
"""

import pickle
from collections.abc import Callable
from functools import cache, partial
from typing import Any

lazy from numpy.random import RandomState

from mapreduce.errors import Error

_KINDS = {
    "random.Random",
    "numpy.random.bit_generator.BitGenerator",  # the state of a NumPy `Generator`
    "numpy.random.mtrand.RandomState",
    "torch._C.Generator",
}
_watched: dict[int, tuple[str, object, bytes]] = {}  # by id: the label, generator and state


@cache
def is_generator(kind: Any) -> bool:
    return any(f"{base.__module__}.{base.__name__}" in _KINDS for base in kind.__mro__)


def reduce(generator: Any) -> Any:
    if type(generator).__name__ == "SystemRandom":  # it has no state
        return type(generator), ()
    if type(generator).__name__ == "RandomState":
        return _random_state, (pickle.dumps(generator),)
    return NotImplemented


def _random_state(pickled: bytes) -> object:
    """Return a copy that takes attributes, so that `watch` can replace its `seed`."""
    original = pickle.loads(pickled)
    copy = type("RandomState", (RandomState,), {})(original._bit_generator)
    copy.set_state(original.get_state(legacy=False))
    return copy


def watch(label: str, generator: Any) -> None:
    if type(generator).__name__ != "SystemRandom":
        _watched[id(generator)] = label, generator, pickle.dumps(generator)
        for name in ("seed", "setstate", "set_state"):
            if hasattr(generator, name) and hasattr(generator, "__dict__"):
                setattr(generator, name, partial(_reseed, generator, getattr(generator, name)))


def _reseed(generator: object, seed: Callable[..., object], *given: Any, **named: Any) -> object:
    """From here on, the generator is the worker's own."""
    if id(generator) in _watched:
        _check(*_watched.pop(id(generator)))
    return seed(*given, **named)


def check_all() -> None:
    for watched in _watched.values():
        _check(*watched)


def _check(label: str, generator: object, state: bytes) -> None:
    if pickle.dumps(generator) != state:
        raise Error(
            f"the random generator in {label} was copied from the driver, so every worker would "
            "draw the same numbers\nuse mr.random(), or make the generator inside the function"
        )
