"""The job that `$JOB` names, as a file for `mr run`."""

import os

from benchmarks.engines.jobs import JOBS

_job = JOBS[os.environ["JOB"]]
(mapper,), reducer = _job.mappers, _job.reducer
combiner = None if reducer else sum
