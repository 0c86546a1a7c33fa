"""The jobs in mapreduce. `stations-by-row` gives the same mapper rows in place of batches."""

import sys

import mapreduce as mr
from benchmarks.columns import KEYS


def stations(source: str, is_batched: bool, **settings: object) -> None:
    def mapper(rows):
        yield rows["station"], (rows["temp"],) * 3

    readings = mr.csv(source, delimiter=";", names=["station", "temp"], types={"temp": float})
    mr.run(
        readings.arrow() if is_batched else readings,
        mapper,
        combiner=(min, mr.mean, max),
        **settings,
    )


def greatest(source: str, keys: tuple[str, ...], **settings: object) -> None:
    def mapper(rows):
        key = tuple(rows[name] for name in keys)
        yield key if len(key) > 1 else key[0], rows["amount"]

    columns = [*keys, "amount"]
    if source.endswith(".parquet"):
        purchases = mr.parquet(source, columns=columns)
    else:
        types = {name: int for name in ("day", "amount") if name in columns}
        purchases = mr.csv(source, columns=columns, types=types)
    mr.run(purchases.arrow(), mapper, combiner=max, **settings)


def main(job: str, source: str, output: str, memory: str | None = None) -> None:
    settings = {"output": output, "keep": False} | ({"memory": memory} if memory else {})
    if job in KEYS:
        greatest(source, KEYS[job], **settings)
    else:
        stations(source, job == "stations", **settings)


if __name__ == "__main__":
    main(*sys.argv[1:])
