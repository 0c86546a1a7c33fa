"""Every row of the tables, by suite."""

from dataclasses import replace
from shlex import quote

from benchmarks import digests
from benchmarks.cluster import running_cluster
from benchmarks.engines.counts import REQUEST
from benchmarks.model import OUTPUT, Contender, Role, Row
from benchmarks.sql import TOP

_QUERY_ENGINES = {"ClickHouse": "clickhouse", "DuckDB": "duck", "Polars": "polar"}
_CORPUS_TOOLS = {
    "pool": "Pool and orjson",
    "duck": "DuckDB",
    "daft_frame": "Daft",
    "trove": "datatrove",
}
_SORT = 'LC_ALL=C sort -S 2G --parallel "$CORES"'


def _mr(arguments: str) -> str:
    return f"mr wordcount {arguments} -o {OUTPUT}"


def _queries(query: str, source: str) -> tuple[Contender, ...]:
    return tuple(
        Contender(name, f"python -m benchmarks.sql.{module} {query} {source} {OUTPUT}")
        for name, module in _QUERY_ENGINES.items()
    )


def _engine(module: str, job: str, *inputs: str) -> str:
    return f"python -m benchmarks.engines {module} {job} {' '.join([OUTPUT, *inputs])}"


def _variant(name: str, command: str) -> Contender:
    return Contender(name, command, Role.VARIANT)


def _from_python(dataset: str, *keywords: str) -> Contender:
    arguments = ", ".join([f'"{dataset}"', *keywords, f'output="{OUTPUT}"'])
    program = f"import mapreduce as mr; mr.wordcount({arguments})"
    return _variant("From Python", f"python -c {quote(program)}")


def _count(
    name: str, title: str, path: str, *extra: Contender, options: str = "", query: str = "words"
) -> Row:
    """A word count of a dataset, or of a glob inside one, against the query engines."""
    dataset, source = path.partition("/")[0], quote(path)
    command = _mr(f"{source} {options}".strip())
    return Row(name, title, (dataset,), command, (*_queries(query, source), *extra))


def _top(name: str, title: str, dataset: str, query: str, option: str = "", *keywords: str) -> Row:
    python = _from_python(dataset, *keywords, f"top={TOP}")
    options = f"--top {TOP} {option}"
    return _count(name, title, dataset, python, options=options, query=f"top-{query}")


def _field(name: str, title: str, path: str) -> Row:
    return _count(name, title, path, options="--field text", query=name)


def _job(job: str, title: str, *inputs: str) -> Row:
    peers = (
        Contender("Pool", _engine("pool", job, *inputs)),
        Contender("DuckDB", _engine("duck", job, *inputs)),
    )
    command = _engine("product", job, *inputs)
    return Row(f"py-{job}", title, inputs, command, peers, digests.any_order)


def _python_count(title: str, dataset: str) -> Row:
    _, duckdb, _ = _queries("words", dataset)
    others = (
        _variant("A generator and `combiner=sum`", _engine("product", "wordcount", dataset)),
        Contender("Pool and Counter", _engine("pool", "wordcount", dataset)),
        duckdb,
        Contender("PySpark", _engine("spark", "wordcount", dataset)),
        Contender("Dask bag", _engine("dask_bag", "wordcount", dataset)),
    )
    command = _engine("counts", "wordcount", dataset)
    return Row("py-wordcount", title, (dataset,), command, others, digests.any_order, 45)


def _total_sort(title: str, dataset: str) -> Row:
    row = _job("sort", title, dataset)
    gnu = Contender("GNU sort", f"{_SORT} {dataset} -o {OUTPUT}")
    return replace(row, others=(*row.others, gnu), digest=digests.exact)


def _stream(title: str, dataset: str) -> Row:
    mapper, reducer = (f'mawk -f "$EXAMPLES"/streaming/{script}.awk' for script in ("words", "sum"))
    command = (
        f"mr stream {dataset} --mapper {quote(mapper)} --reducer {quote(reducer)}"
        f' --reducers "$CORES" -o {OUTPUT}'
    )
    pipeline = f"{mapper} {dataset} | {_SORT} -s -t $'\\t' -k1,1 | {reducer} > {OUTPUT}"
    return Row("stream", title, (dataset,), command, (Contender("GNU sort", pipeline),))


def _cost(name: str, title: str, dataset: str, command: str, variants: dict[str, str]) -> Row:
    """The product against itself."""
    others = tuple(_variant(*variant) for variant in variants.items())
    return Row(name, title, (dataset,), command, others)


def _pattern(name: str, title: str, dataset: str, options: str) -> Row:
    variants = {"Through `mr.count`": _engine("counts", name, dataset)}
    row = _cost(name, f"`{options}`, {title}", dataset, _mr(f"{dataset} {options}"), variants)
    return replace(row, digest=digests.tabs_in_keys)


def _corpus(name: str, title: str, job: str, dataset: str, *peers: str) -> Row:
    def command(module: str) -> str:
        python = '"${OLDER_PYTHON:-python}"' if module in ("daft_frame", "trove") else "python"
        return f"{python} -m benchmarks.documents.{module} {job} {dataset} {OUTPUT}"

    others = tuple(Contender(_CORPUS_TOOLS[module], command(module)) for module in peers)
    return Row(name, title, (dataset,), command("product"), others, digests.documents)


def _columns(name: str, title: str, job: str, dataset: str, memory: str = "") -> Row:
    def command(module: str, job: str) -> str:
        limit = "" if module == "polar" else memory
        return f"python -m benchmarks.columns.{module} {job} {dataset} {OUTPUT} {limit}".strip()

    query = job.removesuffix("-by-row")
    others = tuple(
        Contender(
            f"{peer}, with no limit" if memory and module == "polar" else peer,
            command(module, query),
        )
        for peer, module in _QUERY_ENGINES.items()
    )
    digest = digests.floats if query == "stations" else digests.any_order
    return Row(name, title, (dataset,), command("product", job), others, digest)


_GROUP = _engine("product", "group", "events.tsv")

HEADINGS = {
    "top": f"The {TOP:,} commonest",
    "wordcount": "Every word",
    "formats": "Formats: every word of English, repeated to 256 MB",
    "python": "Python functions and commands",
    "columns": "Columns",
    "writing": "Writing datasets",
    "costs": "What a choice costs",
}
SUITES: dict[str, list[Row]] = {
    "top": [
        _top("top-words", "Words of the Linux sources, 1.3 GB", "linux.txt", "words"),
        _top("top-lines", "Their lines", "linux.txt", "lines", "--lines", "lines=True"),
        replace(
            _top(
                "top-trigrams", "Their trigrams", "linux.txt", "trigrams", "--ngrams 3", "ngrams=3"
            ),
            peer_timeout=40,
        ),
        _top("top-ids", "40 million ids, 30 million distinct", "unique.txt", "words"),
    ],
    "wordcount": [
        _count("linux", "The Linux sources, 1.3 GB", "linux.txt"),
        _count("unique", "40 million ids, 30 million distinct", "unique.txt"),
        Row(
            "unique-256M",
            "The same within 256M",
            ("unique.txt",),
            _mr("unique.txt --memory 256M"),
            (
                Contender(
                    "DuckDB", f"python -m benchmarks.sql.duck words unique.txt {OUTPUT} 256MiB"
                ),
            ),
        ),
        _count("urls", "URLs, 256 MB", "urls.txt"),
        _count("small", "English, 1 MB", "english-1M.txt", _from_python("english-1M.txt")),
        _count("english", "English, repeated to 1 GB", "english.txt"),
        replace(_count("few", "8 words, repeated to 1 GB", "few.txt"), peer_timeout=10),
    ],
    "formats": [
        _field("jsonl", "16 shards of zstd JSONL", "shards/*.jsonl.zst"),
        _field("csv", "CSV", "documents.csv"),
        _field("parquet", "Parquet", "documents.parquet"),
        _count("gzip", "One .gz", "english.txt.gz"),
    ],
    "python": [
        _python_count("Words by `mr.count`, 100 MB of Linux", "linux-100M.txt"),
        _job("group", "Group-by with tuple values, 100 MB", "events.tsv"),
        _job("join", "Join, 100 MB", "users.tsv", "orders.tsv"),
        _total_sort("Total sort, 256 MB", "records.txt"),
        _stream("Words by `mr stream` and awk, 100 MB of Linux", "linux-100M.txt"),
    ],
    "columns": [
        _columns(
            "stations",
            "Min, mean and max by 413 stations, 30 million rows",
            "stations",
            "stations.txt",
        ),
        _columns("stations-by-row", "The same, row by row", "stations-by-row", "stations.txt"),
        _columns(
            "max-csv", "Max by 500,000 keys, 20 million rows of CSV", "users", "purchases.csv"
        ),
        _columns("max-parquet", "The same, of Parquet", "users", "purchases.parquet"),
        _columns("max-composite", "Max by 73,000 pairs of keys, CSV", "composite", "purchases.csv"),
        _columns(
            "max-256M",
            "Max by 10 million keys within 256M, CSV",
            "users",
            "purchases-10M.csv",
            "256M",
        ),
    ],
    "writing": [
        _corpus(
            "filter", "Filter 16 shards of zstd JSONL, 390 MB", "filter", "corpus", *_CORPUS_TOOLS
        ),
        _corpus(
            "dedup", "Drop exact duplicates from the same", "dedup", "corpus", "duck", "daft_frame"
        ),
        _corpus(
            "filter-parquet",
            "The same filter, Parquet in and out",
            "parquet",
            "corpus-parquet",
            "duck",
            "daft_frame",
        ),
    ],
    "costs": [
        _cost(
            "workers",
            "English, repeated to 1 GB, `-j 2`",
            "english.txt",
            _mr("english.txt -j 2"),
            {f"`-j {workers}`": _mr(f"english.txt -j {workers}") for workers in (1, 16)},
        ),
        _cost(
            "checkpoint",
            "Every word of the Linux sources",
            "linux.txt",
            _mr("linux.txt"),
            {
                "With a new checkpoint": _mr("linux.txt --checkpoint saved"),
                "From a pipe": f"cat linux.txt | {_mr('-')}",
            },
        ),
        _cost(
            "py-checkpoint",
            "Group-by in Python, 100 MB",
            "events.tsv",
            _GROUP,
            {"With a new checkpoint": f"CHECKPOINT=saved {_GROUP}"},
        ),
        _pattern("requests", "256 MB of logs", "access.log", f"--pattern {quote(REQUEST)}"),
        _pattern("trigrams", "32 MB of Linux", "linux-32M.txt", "--pattern . --ngrams 3"),
        replace(
            _cost(
                "pagerank",
                "Ten PageRank supersteps, 2 million edges",
                "graph.txt",
                _engine("product", "pagerank", "graph.txt"),
                {"As a loop of `mr.run`": _engine("product_loop", "pagerank", "graph.txt")},
            ),
            digest=digests.floats,
        ),
        replace(
            _cost(
                "cluster",
                "English, repeated to 1 GB, beside an idle Dask cluster",
                "english.txt",
                _mr("english.txt"),
                {"On that cluster": _mr('english.txt --cluster "$CLUSTER" --scratch "$PWD"')},
            ),
            service=running_cluster,
        ),
    ],
}
