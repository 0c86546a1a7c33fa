"""Keeps every worker busy with a stage's tasks, and retries the task of one that dies."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from mapreduce.engine.ledger import Ledger
from mapreduce.engine.progress import Progress
from mapreduce.engine.task import Receipt, Task
from mapreduce.errors import Error
from mapreduce.workers.executor import Death, Executor

_MOST_DEATHS = 3
_TICK_SECONDS = 0.25


class Ticket:
    """A task on its way to a receipt. `more` supplies an open stretch with further input."""

    def __init__(
        self, task: Task, progress: Progress, more: Callable[[], list[Any]] = list
    ) -> None:
        self.task, self.more = task, more
        self.deaths = 0
        self.began = 0.0
        self._progress = progress
        self._done = self._shown = 0

    def begin(self) -> None:
        self.began, self._done = time.perf_counter(), 0

    def advance(self, size: int) -> None:
        self._done += size
        if self._progress.is_on:
            shown = max(min(self._done, self.task.source.size), self._shown)
            self._progress.advance(shown - self._shown)
            self._shown = shown


def schedule(
    tickets: Iterator[Ticket], executor: Executor, ledger: Ledger, progress: Progress
) -> Iterator[tuple[Ticket, Receipt]]:
    """Run the tasks, and yield each with its one accepted receipt, as they end."""
    waiting: list[Ticket] = []
    running = 0
    while True:
        while running < executor.slots and (ticket := _next(waiting, tickets)):
            ticket.begin()
            executor.submit(ticket)
            running += 1
            # Spool the next task's input while the workers are busy.
            if not getattr(ticket.task.source, "is_open", False) and not waiting:
                waiting.extend(filter(None, [next(tickets, None)]))
        if not running:
            return
        progress.advance(0)
        for ended, outcome in executor.wait(_TICK_SECONDS):
            assert isinstance(ended, Ticket)
            running -= 1
            if isinstance(outcome, Death):
                ledger.note_death(ended.task, ended.began, outcome)
                waiting.insert(0, _retry(ended, outcome))
            else:
                assert isinstance(outcome, Receipt)
                ended.advance(1 << 62)
                ledger.note_receipt(ended.task, ended.began, outcome)
                yield ended, outcome


def _next(waiting: list[Ticket], tickets: Iterator[Ticket]) -> Ticket | None:
    return waiting.pop(0) if waiting else next(tickets, None)


def _retry(ticket: Ticket, death: Death) -> Ticket:
    ticket.deaths += 1
    if ticket.deaths < _MOST_DEATHS:
        return ticket
    message = (
        f"{_MOST_DEATHS} workers died in the {ticket.task.step} of {ticket.task.source}; "
        f"the last ended with {death.cause}"
    )
    if death.may_be_memory:
        message += "\nthe system probably ran out of memory: lower --memory or --workers"
    raise Error(message)
