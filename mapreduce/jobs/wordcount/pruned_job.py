"""Word count under `--top`, in two passes: bound every count, then count what may be in the top."""

from typing import Any

from mapreduce.engine.job import InputFacts, JobOutput
from mapreduce.engine.stage import Stage, Stages, joined
from mapreduce.engine.tasks.context import TaskContext
from mapreduce.engine.tasks.task import InputSplit
from mapreduce.jobs.wordcount.job import WordCount
from mapreduce.kernels.combine.hash_combiner import HashCombiner
from mapreduce.kernels.text.words import NormalizingFirst
from mapreduce.resources.budget import Budget
from mapreduce.resources.sizes import KIB
from mapreduce.shuffle.pieces import Piece, PieceWriter
from mapreduce.shuffle.runs import Run
lazy from mapreduce.jobs.wordcount.pruning import find_cutoff
lazy from mapreduce.kernels.combine.upper_bounds import Counters, Sieve

_COUNTERS_PER_PLACE = 64  # in the top; with fewer, too many keys would pass the sieve
_FEW = 20  # one token in so many may need a closer look without slowing a pass


class PrunedWordCount(WordCount):
    """Prunes where that pays. It then never meets most keys, so its stats lack `distinct`."""

    def best_form(self, facts: InputFacts, budget: Budget) -> str:
        is_possible = facts.is_rereadable and not self._matches_lines
        if is_possible and 0 < (self.top or 0) <= budget.counters // _COUNTERS_PER_PLACE:
            self._size = facts.size
            return "pruned"
        return super().best_form(facts, budget)

    def stages(self, budget: Budget) -> Stages[JobOutput]:
        if self.form == "pruned":
            if cutoff := (yield from find_cutoff(self.bound, self.top or 0, self._size)):
                runs = yield from joined(Stage("map", self.map_sieved, shared=cutoff.bitmap))
                selections, _ = yield from self.select(runs, budget)
                if max(selections[0].floor, self.floor + 1) >= cutoff.least:
                    return JobOutput((yield from self.put_in_order(selections, budget)))
            self.form = "buckets"
        return (yield from super().stages(budget))

    def bound(self, context: TaskContext, split: InputSplit) -> list[Piece]:
        counters, pieces = Counters(context.budget.counters), PieceWriter(context.new_file(), 1)
        share, combiner = context.task.shared, self._normalizing(context, counters)
        self.normalizer.calls = 0
        self._read(context, combiner, share)
        if share > 1 and self._is_slow_to_read(context.heartbeat.total, combiner):
            return []
        pieces.add(counters.view(), 0)
        return pieces.pieces

    def _is_slow_to_read(self, size: int, combiner: Any) -> bool:
        """Say whether normalising twice would cost more than pruning saves."""
        if self.normalizer.calls > size // KIB + _FEW:
            return True
        # One pass would look at each distinct word once, and not each time that it occurs.
        is_of_words = self.ngrams == 1 and not self.normalizer.whole_lines
        return is_of_words and combiner.wide_tokens * _FEW > combiner.tokens

    def map_sieved(self, context: TaskContext, split: InputSplit) -> list[Run]:
        budget, spiller = context.budget, self.sorting_spiller(context)
        sieve = Sieve(
            HashCombiner(budget.table // 2, spiller.sink), context.task.shared, budget.counters
        )
        self._read(context, self._normalizing(context, sieve))
        return spiller.finish()

    def _normalizing(self, context: TaskContext, combiner: HashCombiner) -> Any:
        """The words of n-grams are normalised before they are joined."""
        if self.ngrams > 1:
            return combiner
        return NormalizingFirst(context.budget.table // 2, combiner, self.normalizer)
