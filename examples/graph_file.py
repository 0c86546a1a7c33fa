"""The graph examples' input: on each line a vertex, then its edges as `target:weight`.

Every vertex has a line, even one with no edges. Blank lines and `# comment` lines are passed over.

python -m data_gen graph --size 1M -o graph.txt
"""

from collections.abc import Iterator


def parse(line: str) -> Iterator[tuple[int, dict[int, float]]]:
    """Yield the line's vertex, if it has one, and the weight of its edge to each target."""
    if (fields := line.split()) and fields[0] != "#":
        edges = (edge.split(":") for edge in fields[1:])
        yield int(fields[0]), {int(target): _weight(weight) for target, weight in edges}


def _weight(text: str) -> float:
    weight = int(text) if text.isdecimal() else float(text)
    if not weight >= 0:  # Around a negative cycle, paths would get shorter for ever.
        raise ValueError(f"a weight must be 0 or more, not {text}")
    return weight
