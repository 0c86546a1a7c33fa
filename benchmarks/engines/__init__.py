"""Python jobs on each engine: `python -m benchmarks.engines ENGINE JOB OUTPUT INPUT...`.

An engine is a module with a function named after the job, which takes the inputs and the output,
or else with `run(job, inputs, output)` for any of `jobs.JOBS`.
"""
