"""The graph examples' input: on each line a vertex, then its edges as `target:weight`.

python -m data_gen graph --size 1M -o graph.txt
"""


def parse(line: str) -> tuple[int, dict[int, int]]:
    """Return a line's vertex, and the weight of its edge to each target."""
    vertex, *edges = line.split()
    pairs = (edge.split(":") for edge in edges)
    return int(vertex), {int(target): int(weight) for target, weight in pairs}
