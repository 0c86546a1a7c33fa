"""A row's contenders take turns; their scores are kept for later runs of the product alone."""

import json
import sys
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path

from benchmarks.datasets import prepare
from benchmarks.measure import measure
from benchmarks.model import Contender, Role, Row, Score, Scores, ranked_peers
from benchmarks.report import duration

_HOPELESS = 1.5  # A peer this many times slower than the best one is not run again.
_SLOW_SECONDS = 10  # Nor is anyone who takes this long.


def race(row: Row, roles: Collection[Role], runs: int, cache: Path) -> Scores:
    """Run the contenders that have one of the roles, and take the others' scores from the cache."""
    contenders = [who for who in row.contenders if who.role in roles]
    fresh = _take_turns(row, contenders, runs, cache) if contenders and runs else {}
    path = cache / "scores" / f"{row.name}.json"
    scores = _load(path, row) | fresh
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        json.dumps({who.name: asdict(score) for who, score in scores.items()}, indent=2)
    )
    return {who: scores[who] for who in row.contenders if who in scores}


def _take_turns(row: Row, contenders: list[Contender], runs: int, cache: Path) -> Scores:
    for name in row.inputs:
        _warm(prepare(name, cache))
    scores = {who: Score(who.command) for who in contenders}
    for turn in range(runs):
        for who in [who for who in scores if turn == 0 or _worth_rerunning(who, scores)]:
            with row.service():  # afresh, or it would still be busy with a run that timed out
                measure(row, who, cache, scores[who])
            print(f"{row.name}: {who.name}: {duration(scores[who])}", file=sys.stderr)
    return scores


def _worth_rerunning(who: Contender, scores: Scores) -> bool:
    score = scores[who]
    if not score.finished or score.times[0] > _SLOW_SECONDS:
        return False
    if who.role is not Role.PEER:
        return True
    _, best = ranked_peers(scores)[0]
    return score.seconds <= _HOPELESS * best.seconds


def _load(path: Path, row: Row) -> Scores:
    """Return the saved scores of the contenders whose commands have not changed since."""
    saved = json.loads(path.read_text()) if path.exists() else {}
    return {
        who: Score(**saved[who.name] | {"saved": True})
        for who in row.contenders
        if saved.get(who.name, {}).get("command") == who.command
    }


def _warm(dataset: Path) -> None:
    """Bring an input into the page cache, so that the first contender does not pay for that."""
    for path in dataset.iterdir() if dataset.is_dir() else [dataset]:
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
