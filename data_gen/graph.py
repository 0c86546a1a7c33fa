"""A directed graph whose in-degrees and out-degrees both follow power laws."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from data_gen.recipe import Recipe, zipf

_BATCH = 1 << 12
_DANGLING_SHARE = 0.1
_MEAN_DEGREE = 10
_DEGREE_TAIL = 2.0  # Pareto shape of the out-degrees; its mean is 1.
_TARGET_SKEW = 0.7  # The in-degrees then have an exponent of about 2.4, as the web's do.


def graph(recipe: Recipe) -> Iterator[bytes]:
    """A power-law graph: a vertex, a tab and its edges as target:weight. Some have none."""
    # Cutting the lines off at the size would orphan edges, so the size only sets the vertex count.
    digits = len(str(recipe.size // 80))
    vertices = recipe.size // (_MEAN_DEGREE * (digits + 2))
    for start in range(0, vertices, _BATCH):
        batch = range(start, min(start + _BATCH, vertices))
        yield "".join(_lines(recipe.random(start), batch, vertices)).encode()


def _lines(random: np.random.Generator, batch: range, vertices: int) -> Iterator[str]:
    degrees = np.ceil(random.pareto(_DEGREE_TAIL, len(batch)) * _MEAN_DEGREE).astype(np.int64)
    degrees[random.random(len(batch)) < _DANGLING_SHARE] = 0
    targets = zipf(random, int(degrees.sum()), vertices, _TARGET_SKEW)
    edges = zip(targets.tolist(), random.integers(1, 10, len(targets)).tolist(), strict=True)
    for vertex, degree in zip(batch, degrees.tolist(), strict=True):
        weights = dict(islice(edges, degree))  # A target drawn twice is one edge.
        listed = " ".join(f"{target}:{weight}" for target, weight in weights.items())
        yield f"{vertex}\t{listed}\n"
