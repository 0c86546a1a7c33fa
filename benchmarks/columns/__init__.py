"""Group-bys over typed columns: `python -m benchmarks.columns.ENGINE JOB SOURCE OUTPUT [MEMORY]`.

stations   the least, mean and greatest `temp` of each `station`
users      the greatest `amount` of each `user`
composite  the same, of each `country` and `day`
"""

KEYS = {"users": ("user",), "composite": ("country", "day")}
