"""A Dask cluster on the loopback interface, for as long as a run needs it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.machine import CORES

_ANY_LOOPBACK_PORT = "127.0.0.1:0"


@contextmanager
def running_cluster() -> Iterator[None]:
    """Run a worker process for each core; commands find the scheduler at `$CLUSTER`."""
    for name in [name for name in os.environ if name.startswith("DASK_")]:
        del os.environ[name]
    from distributed import LocalCluster  # It reads those settings as it is imported.

    with LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=CORES,
        threads_per_worker=1,
        host="127.0.0.1",
        # Without these, the HTTP servers listen on every interface.
        dashboard_address=_ANY_LOOPBACK_PORT,
        worker_dashboard_address=_ANY_LOOPBACK_PORT,
    ) as cluster:
        os.environ["CLUSTER"] = cluster.scheduler_address
        try:
            yield
        finally:
            del os.environ["CLUSTER"]
