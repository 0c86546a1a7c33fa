"""Python jobs on each engine: `python -m benchmarks.engines ENGINE JOB OUTPUT INPUT...`.

An engine is a module with `run(job, inputs, output)`, and perhaps `pagerank(graph, output)`.
"""
