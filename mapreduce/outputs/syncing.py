"""Syncs that wait for the disk together, so that it can commit many small files in one go."""

from collections.abc import Callable, Sequence
lazy from concurrent.futures import ThreadPoolExecutor

AT_ONCE = 16  # each holds a descriptor


def sync_all[T](sync: Callable[[T], None], items: Sequence[T]) -> None:
    """Call `sync` on each item. No call is still running when this returns or raises."""
    if len(items) < AT_ONCE:  # too few to pay for threads
        for item in items:
            sync(item)
        return
    with ThreadPoolExecutor(AT_ONCE) as threads:
        list(threads.map(sync, items, buffersize=4 * AT_ONCE))
