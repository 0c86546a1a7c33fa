"""What to generate, and the random draws that every kind shares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Spellings = NDArray[np.bytes_]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides the output's bytes, besides its kind."""

    size: int
    seed: int
    vocabulary: int
    skew: float
    script: str

    def random(self, block: int) -> np.random.Generator:
        """Return one block's own generator, so that blocks can be made in any order."""
        return np.random.default_rng([self.seed, block])


def zipf(random: np.random.Generator, count: int, ranks: int, skew: float) -> Integers:
    """Draw from `range(ranks)`, rank r with a chance close to proportional to (r + 1) ** -skew.

    Inverting the continuous distribution needs no table, however many ranks there are.
    """
    points = random.random(count)
    if skew == 1:
        points = np.exp(points * np.log(ranks + 1))
    else:
        rise = 1 - skew
        points = (points * ((ranks + 1) ** rise - 1) + 1) ** (1 / rise)
    drawn: Integers = points.astype(np.int64) - 1
    return drawn.clip(0, ranks - 1)
