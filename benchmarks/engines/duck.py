"""The jobs in DuckDB's SQL, with no Python function."""

import duckdb

_PLAIN = "header false, quote '', escape ''"


def group(events: str, output: str) -> None:
    timeline = "(time, action)"
    _copy(
        f"""SELECT id, count(*), min({timeline})[2], max({timeline})[2]
        FROM {_table(events, id="VARCHAR", time="BIGINT", action="VARCHAR")} GROUP BY id""",
        output,
    )


def join(users: str, orders: str, output: str) -> None:
    _copy(
        f"""SELECT number, name, cents
        FROM {_table(users, id="BIGINT", name="VARCHAR", country="VARCHAR")}
        JOIN {_table(orders, number="BIGINT", id="BIGINT", item="VARCHAR", cents="BIGINT")}
        USING (id)""",
        output,
    )


def sort(records: str, output: str) -> None:
    _copy(f"FROM {_table(records, key='VARCHAR', text='VARCHAR')} ORDER BY ALL", output)


def _table(path: str, **columns: str) -> str:
    return f"""read_csv(
        '{path}', columns = {columns}, delim = '\t',
        header = false, auto_detect = false, quote = '', escape = ''
    )"""


def _copy(query: str, output: str) -> None:
    duckdb.execute("SET preserve_insertion_order = false")
    duckdb.execute(f"COPY ({query}) TO '{output}' (FORMAT csv, DELIMITER '\t', {_PLAIN})")
