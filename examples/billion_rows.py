"""The One Billion Row Challenge: the least, mean and greatest temperature of each station.

The mapper gets thousands of rows at once and yields whole columns, so no row becomes a Python
object. Without `.arrow()`, the same mapper works row by row.

printf 'Oslo;-3.5\\nLima;19.0\\nOslo;8.1\\n' > measurements.txt
python examples/billion_rows.py measurements.txt
"""

import sys
from collections.abc import Iterator
from typing import Any

import mapreduce as mr


def mapper(rows: Any) -> Iterator[tuple[Any, Any]]:
    yield rows["station"], (rows["temp"],) * 3


def summarise(paths: list[str], **settings: Any) -> mr.Result[Any]:
    readings = mr.csv(paths, delimiter=";", names=["station", "temp"], types={"temp": float})
    return mr.run(readings.arrow(), mapper, combiner=(min, mr.mean, max), **settings)


if __name__ == "__main__":
    for station, (least, mean, greatest) in summarise(sys.argv[1:]):
        print(f"{station}={least:.1f}/{mean:.1f}/{greatest:.1f}")
