"""The jobs on PySpark's RDDs, in local mode."""

import os
from collections.abc import Sequence
from functools import cache
from operator import add
from typing import Any

from pyspark import RDD, SparkConf, SparkContext

from benchmarks.engines.jobs import ROUNDS, Job, damped, links, reduce_sorted, shares, tsv
from benchmarks.machine import CORES

_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.driver.memory": "4g",
    "spark.python.worker.memory": "2g",  # Enough never to spill.
}


@cache
def _context() -> SparkContext:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    return SparkContext(
        f"local[{CORES}]", "benchmark", conf=SparkConf().setAll([*_SETTINGS.items()])
    )


def run(job: Job, inputs: Sequence[str], output: str) -> None:
    spark, reducer = _context(), job.reducer
    sources = zip(inputs, job.mappers, strict=True)
    pairs = spark.union([spark.textFile(path, CORES).flatMap(mapper) for path, mapper in sources])
    if reducer is None:
        records = pairs.reduceByKey(add, CORES)
    elif job.ordered:
        in_order: RDD[Any] = pairs.sortByKey(numPartitions=CORES)
        records = in_order.mapPartitions(lambda part: reduce_sorted(part, reducer))
    else:
        records = pairs.groupByKey(CORES).flatMap(lambda group: reducer(*group))
    records.map(tsv).saveAsTextFile(output)


def pagerank(graph: str, output: str) -> None:
    edges = _context().textFile(graph, CORES).map(links).partitionBy(CORES).cache()
    ranks = edges.mapValues(lambda _: 1.0)
    for _ in range(ROUNDS):
        sent = edges.join(ranks, CORES).flatMap(lambda row: shares(row[0], *row[1]))
        ranks = sent.reduceByKey(add, CORES).mapValues(damped)
    ranks.map(tsv).saveAsTextFile(output)
