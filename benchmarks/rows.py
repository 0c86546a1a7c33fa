"""Every row of the tables, by suite."""

from dataclasses import replace
from shlex import quote

from benchmarks import digests
from benchmarks.cluster import running_cluster
from benchmarks.model import OUTPUT, Contender, Role, Row
from benchmarks.sql import PATTERN, TOP

_QUERY_ENGINES = {"ClickHouse": "clickhouse", "DuckDB": "duck", "Polars": "polar"}
_CORPUS_TOOLS = {
    "pool": "Pool and orjson",
    "duck": "DuckDB",
    "daft_frame": "Daft",
    "trove": "datatrove",
}
_SORT = 'LC_ALL=C sort -S 2G --parallel "$CORES"'


def _mr(arguments: str, output: str = OUTPUT) -> str:
    return f"mr wordcount {arguments} -o {output}"


def _queries(query: str, source: str) -> tuple[Contender, ...]:
    return tuple(
        Contender(name, f"python -m benchmarks.sql.{module} {query} {source} {OUTPUT}")
        for name, module in _QUERY_ENGINES.items()
    )


def _count(
    name: str, title: str, path: str, *extra: Contender, options: str = "", query: str = "words"
) -> Row:
    """A word count of a dataset, or of a glob inside one, against the query engines."""
    dataset, source = path.partition("/")[0], quote(path)
    command = _mr(f"{source} {options}".strip())
    return Row(name, title, (dataset,), command, (*_queries(query, source), *extra))


def _headline(name: str, title: str, dataset: str) -> Row:
    """A word count, also through Python, beside the time that reading the file takes."""
    call = f'import mapreduce as mr; mr.wordcount("{dataset}", output="{OUTPUT}")'
    read = (
        f"share=$(($(wc -c < {dataset}) / CORES / 2**18 + 1)); seq 0 $((CORES - 1)) | xargs -P0 -I@"
        f' sh -c "dd if={dataset} of=/dev/null bs=256K count=$share skip=\\$((@ * $share))"'
    )
    python = Contender("From Python", f"python -c {quote(call)}", Role.VARIANT)
    return _count(name, title, dataset, python, Contender("Only reading", read, Role.LIMIT))


def _one_line(dataset: str) -> Row:
    clickhouse, _, polars = _queries("words", dataset)
    _, duckdb, _ = _queries("one-line", dataset)
    row = _count("one-line", "One line of 100 MB", dataset)
    return replace(row, others=(clickhouse, duckdb, polars))


def _english(name: str, options: str, query: str, *extra: Contender) -> Row:
    title = f"`{options}`, English, 256 MB"
    return _count(name, title, _PLAIN, *extra, options=options, query=query)


def _field(name: str, title: str, path: str) -> Row:
    return _count(name, f"{title}, 256 MB of text", path, options="--field text", query=name)


def _large(name: str, path: str, options: str, query: str) -> Row:
    row = _count(name, f"`{options}`, 1 GB of English", path, options=options, query=query)
    return replace(row, others=row.others[:2])


def _delivery(name: str, title: str, dataset: str, plain: str, read: str, command: str) -> Row:
    """Text that arrives awkwardly, beside reading it alone and counting it as one plain file."""
    others = (
        Contender("Only reading", f"{read} > /dev/null", Role.LIMIT),
        Contender("One plain file", _mr(plain), Role.VARIANT),
    )
    return Row(name, title, tuple(dict.fromkeys([dataset, plain])), command, others)


def _with_peers(row: Row, path: str) -> Row:
    return replace(row, others=(*_queries("words", quote(path)), *row.others))


def _scaling(name: str, title: str, dataset: str) -> Row:
    """Two workers can gain no more than two unrelated jobs do, side by side."""
    alone = f"{dataset} -j 1"
    others = (
        Contender("One worker", _mr(alone), Role.VARIANT),
        Contender(
            "Two such jobs at once", f"{_mr(alone, 'b')} & {_mr(alone)}; wait $!", Role.VARIANT
        ),
    )
    return Row(name, f"Two workers: {title}", (dataset,), _mr(f"{dataset} -j 2"), others)


def _engine(module: str, job: str, *inputs: str) -> str:
    return f"python -m benchmarks.engines {module} {job} {' '.join([OUTPUT, *inputs])}"


def _job(name: str, title: str, job: str, *inputs: str, floor: bool = True) -> Row:
    others = [
        Contender("PySpark", _engine("spark", job, *inputs)),
        Contender("Dask bag", _engine("dask_bag", job, *inputs)),
    ]
    if floor:
        others.append(Contender("Only the mappers", _engine("floor", job, *inputs), Role.LIMIT))
    if floor and len(inputs) == 1:
        job_file = f'JOB={job} mr run "$PYTHONPATH"/benchmarks/engines/job_file.py'
        others.append(Contender("`mr run`", f"{job_file} {inputs[0]} -o {OUTPUT}", Role.VARIANT))
    command = _engine("product", job, *inputs)
    return Row(name, title, inputs, command, tuple(others), digests.any_order)


def _without_peers(row: Row) -> Row:
    return replace(row, others=tuple(who for who in row.others if who.role is not Role.PEER))


def _total_sort(dataset: str) -> Row:
    row = _job("py-sort", "Total sort, 256 MB", "sort", dataset)
    gnu = Contender("GNU sort", f"{_SORT} {dataset} -o {OUTPUT}")
    return replace(row, others=(*row.others, gnu), digest=digests.exact)


def _stream(name: str, title: str, dataset: str, options: str) -> Row:
    mapper, reducer = (f'mawk -f "$EXAMPLES"/streaming/{script}.awk' for script in ("words", "sum"))
    command = f"mr stream {dataset} --mapper {quote(mapper)} --reducer {quote(reducer)} {options}"
    pipeline = f"{mapper} {dataset} | {_SORT} -s -t $'\\t' -k1,1 | {reducer} > {OUTPUT}"
    others = (Contender("GNU sort pipeline", pipeline),)
    return Row(name, title, (dataset,), f"{command} -o {OUTPUT}", others, timeout=120)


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


_PLAIN = "english-256M.txt"
_UNOPTIONED = Contender("Without the option", _mr(_PLAIN), Role.YARDSTICK)
_FREQUENCIES = "python -m benchmarks.engines.dask_frequencies"
_GUNZIP = "python -m isal.igzip -dc english.txt.gz"

SUITES: dict[str, list[Row]] = {
    "wordcount": [
        _headline("few", "8 words on 10 MB lines, 1 GB", "few.txt"),
        _headline("english", "English, 1 GB", "english.txt"),
        _headline("linux", "Linux 6.1 sources, 1.3 GB", "linux.txt"),
        _headline("unique", "40 million ids, 30 million distinct", "unique.txt"),
        _headline("small", "English, 1 MB", "english-1M.txt"),
    ],
    "memory": [
        Row(
            "unique-256M",
            "30 million distinct ids within 256M",
            ("unique.txt",),
            _mr("unique.txt --memory 256M"),
            (
                Contender(
                    "DuckDB", f"python -m benchmarks.sql.duck words unique.txt {OUTPUT} 256MiB"
                ),
                Contender("Default budget", _mr("unique.txt"), Role.VARIANT),
            ),
        ),
    ],
    "texts": [
        _count("chinese", "Chinese, 256 MB", "chinese.txt"),
        _count("russian", "Russian, 256 MB", "russian.txt"),
        _count("urls", "URLs with long shared prefixes, 256 MB", "urls.txt"),
        _count("json-logs", "JSON logs as text, 350 MB", "logs.jsonl"),
        _count("sorted", "Sorted words, 128 MB", "sorted.txt"),
        _one_line("one-line.txt"),
        _count("hot-key", "One hot key, 256 MB", "hot-key.txt"),
    ],
    "options": [
        _english("lower", "--lower", "lower", _UNOPTIONED),
        _english("pattern", f"--pattern {quote(PATTERN)}", "pattern"),
        _english("ngrams", f"--ngrams 3 --top {TOP}", "trigrams"),
        _english("lines", "--lines", "lines"),
    ],
    "large": [
        _large("ngrams-1G", "english.txt", f"--ngrams 3 --top {TOP}", "trigrams"),
        _large("lines-1G", "english.txt", "--lines", "lines"),
        _large("jsonl-1G", "shards-1G/*.jsonl.zst", "--field text", "jsonl"),
    ],
    "formats": [
        _field("jsonl", "16 shards of zstd JSONL", "shards/*.jsonl.zst"),
        _field("csv", "CSV", "documents.csv"),
        _field("parquet", "Parquet", "documents.parquet"),
        _with_peers(
            _delivery(
                "gzip",
                "One .gz of 256 MB",
                "english.txt.gz",
                _PLAIN,
                _GUNZIP,
                _mr("english.txt.gz"),
            ),
            "english.txt.gz",
        ),
        _with_peers(
            _delivery(
                "tiny-files",
                "50,000 files, 100 MB",
                "tiny",
                "english-100M.txt",
                "cat tiny/*",
                _mr("tiny"),
            ),
            "tiny/*",
        ),
        _delivery(
            "pipe",
            "A pipe, 1 GB",
            "english.txt",
            "english.txt",
            "cat english.txt | cat",
            f"cat english.txt | {_mr('-')}",
        ),
    ],
    "scaling": [
        _scaling("workers-english", "English, 1 GB", "english.txt"),
        _scaling("workers-unique", "30 million distinct ids", "unique.txt"),
    ],
    "python": [
        _job("py-wordcount", "Word count, `combiner=sum`, 100 MB", "wordcount", "english-100M.txt"),
        _without_peers(_job("py-wordcount-1G", "The same, 1 GB", "wordcount", "english.txt")),
        _job("py-group", "Group-by with tuple values, 100 MB", "group", "events.tsv"),
        _job("py-join", "Join, 100 MB", "join", "users.tsv", "orders.tsv"),
        _total_sort("records.txt"),
        _job("py-small", "Word count, 1 MB", "wordcount", "english-1M.txt"),
        _job("py-large", "Values of 64 KB, 256 MB", "large", "large-values.txt"),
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
    "latency": [
        _job(
            "first-job", "A trivial job, whole process", "wordcount", "english-1K.txt", floor=False
        ),
        replace(
            _job("warm-job", "The same job again", "warm", "english-1K.txt", floor=False),
            self_timed=True,
        ),
    ],
    "supersteps": [
        Row(
            "pagerank",
            "Ten PageRank rounds, 2 million edges",
            ("graph.txt",),
            _engine("product", "pagerank", "graph.txt"),
            (
                Contender("PySpark", _engine("spark", "pagerank", "graph.txt")),
                Contender(
                    "Loop of `mr.run`",
                    _engine("product_loop", "pagerank", "graph.txt"),
                    Role.VARIANT,
                ),
            ),
            digests.floats,
            timeout=120,
        ),
        Row(
            "round",
            "One round on ten vertices",
            (),
            _engine("product", "round"),
            (),
            self_timed=True,
        ),
    ],
    "streaming": [
        _stream(
            "stream",
            "awk word count, 512 MB, within 256M",
            "english-512M.txt",
            '--reducers "$CORES" --memory 256M',
        ),
    ],
    "cluster": [
        Row(
            "cluster-english",
            "English, 1 GB; all memory figures include the cluster",
            ("english.txt",),
            _mr('english.txt --cluster "$CLUSTER" --scratch "$PWD"'),
            (
                Contender(
                    "Dask bag",
                    f'{_FREQUENCIES} "$CLUSTER" english.txt {OUTPUT}',
                ),
                Contender("Local", _mr("english.txt"), Role.VARIANT),
            ),
            timeout=120,
            service=running_cluster,
        ),
    ],
}
