"""Word count on PySpark's RDDs, in local mode."""

import os
from operator import add

from pyspark import SparkConf, SparkContext

from benchmarks.engines.jobs import tsv, words
from benchmarks.machine import CORES

_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.driver.memory": "4g",
    "spark.python.worker.memory": "2g",  # Enough never to spill.
}


def wordcount(source: str, output: str) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = SparkConf().setAll([*_SETTINGS.items()])
    spark = SparkContext(f"local[{CORES}]", "benchmark", conf=settings)
    counts = spark.textFile(source, CORES).flatMap(words).reduceByKey(add, CORES)
    counts.map(tsv).saveAsTextFile(output)
