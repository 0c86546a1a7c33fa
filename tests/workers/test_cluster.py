"""Jobs on a Dask cluster and on S3. One module, so that the tests share their servers."""

import gzip
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
import traceback
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from unittest import mock

import psutil
import pytest
from servers import S3, SECRET, Dask, closed_port, s3_variables, serving, until
from support import MR, ROOT, as_tsv, count_words, run_mr, run_python, tiny_buffers

import mapreduce as mr
from mapreduce.storage.remote import RemoteStore
from mapreduce.storage.store import new_name, shown
from mapreduce.storage.uploads import RemoteWriter

WORKER_AT = re.compile(r"(?s)Start worker at:\s+(\S+).*Registered to")
MIB = 1 << 20


def make_text(words, seed=0):
    rng = random.Random(seed)
    vocabulary = [f"wörd{number}" for number in range(words // 8)]
    return "".join(rng.choice(vocabulary) + rng.choice("     \n") for _ in range(words))


TEXT = make_text(1500)
COUNTS = as_tsv(count_words(TEXT))
# Several tasks and ranges, yet few requests.
small_buffers = partial(tiny_buffers, window=1024, block=512, piece=2048, task=4096, working=65536)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    yield server
    server.process.kill()


@pytest.fixture(autouse=True)
def loopback_only(s3_server, scratch):
    with mock.patch.dict(os.environ, s3_server.environment | {"TMPDIR": str(scratch)}, clear=True):
        yield


@pytest.fixture
def s3(s3_server):
    import s3fs

    until(s3_server.is_up)
    return s3fs.S3FileSystem(use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    name = f"s3://b{new_name()}"
    s3.mkdir(name)
    return name


@pytest.fixture(scope="session")
def dask(s3_server, tmp_path_factory):
    """Two workers with different hash seeds, one of them with two threads."""
    with closing(Dask(tmp_path_factory.mktemp("dask"), s3_server.environment)) as servers:
        for worker in [servers.add_worker(threads=1), servers.add_worker(threads=2)]:
            worker.said(WORKER_AT)
        yield servers


@pytest.fixture
def cluster(dask):
    return dask.address


@pytest.fixture
def add_worker(dask):
    """Add workers for one test. Each comes with its address."""
    from distributed import Client

    added = []

    def add(**options):
        added.append(dask.add_worker(**options))
        return added[-1], added[-1].said(WORKER_AT)

    yield add
    for worker in added:
        worker.kill()
    with Client(dask.address, set_as_default=False) as client:
        until(lambda: len(client.nthreads()) == 2)


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT, encoding="utf-8")
    return path


@pytest.fixture(params=["folder", "s3"])
def on_cluster(request, cluster, tmp_path):
    """The settings of a job on the cluster, with each kind of scratch."""
    place = tmp_path if request.param == "folder" else request.getfixturevalue("bucket")
    return {"cluster": cluster, "scratch": f"{place}/scratch"}


def words(line):
    mr.counter("lines")
    for word in line.split():
        yield word, 1


def objects(s3, url):
    return [name.removeprefix(url.removeprefix("s3://")) for name in s3.find(url)]


def uploads(s3, bucket):
    return s3.list_multipart_uploads(bucket.removeprefix("s3://"))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


# The same results


def test_word_count(on_cluster, text, tmp_path):
    with small_buffers(task=1024):
        result = mr.wordcount(text, output=tmp_path / "out", **on_cluster)
    assert (tmp_path / "out").read_bytes() == COUNTS
    assert list(result) == count_words(TEXT)
    assert result.stats["map_tasks"] > 3 and result.stats["reduce_tasks"] > 1


def test_join(on_cluster, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")  # which the workers do not have
    import join

    rng = random.Random(1)
    users, orders = tmp_path / "users", tmp_path / "orders"
    users.write_text("".join(f"{user}\tname{user}\tNL\n" for user in range(40)))
    bought = [(number, rng.randrange(50), rng.randrange(999)) for number in range(200)]
    orders.write_text("".join(f"{n}\t{user}\tpen\t{cents}\n" for n, user, cents in bought))
    by_user = sorted(bought, key=lambda order: order[1])
    expected = "".join(f"name{u}\t{n}\tpen\t{cents}\n" for n, u, cents in by_user if u < 40)
    for name, settings in {"here": {"workers": 0}, "there": on_cluster}.items():
        inputs = [(users, join.user), (orders, join.order)]
        mr.run(inputs, reducer=join.join, output=tmp_path / name, **settings)
        assert (tmp_path / name).read_text() == expected


def test_pagerank(on_cluster, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import pagerank

    rng = random.Random(2)
    graph = [(vertex, 0.0, rng.sample(range(60), rng.randrange(4))) for vertex in range(60)]
    compute = partial(pagerank.compute, len(graph))
    here, there = (
        dict(mr.supersteps(mr.items(graph), compute, combiner=sum, max_steps=4, **settings))
        for settings in ({"workers": 0}, on_cluster)
    )
    assert sum(there.values()) == pytest.approx(1)
    assert there == pytest.approx(here, abs=1e-12, rel=0)


def test_a_result_feeds_a_count_and_is_saved(on_cluster, text, tmp_path):
    upper = mr.run(text, lambda line: [line.upper()], **on_cluster)
    assert list(upper) == TEXT.upper().splitlines()
    counts = mr.count(upper, str.split, top=5, **on_cluster)
    counts.save(tmp_path / "top")
    assert (tmp_path / "top").read_bytes() == as_tsv(count_words(TEXT.upper())[:5])


def test_merge_passes_and_counters_that_count_once(cluster, text):
    with small_buffers(working=4096):
        result = mr.run(text, words, combiner=sum, cluster=cluster)
    assert list(result) == sorted(Counter(TEXT.split()).items())
    assert result.counters == {"lines": len(TEXT.splitlines())}
    assert result.stats["spills"] > 3


def test_the_workers_hash_seeds_change_nothing(cluster, text):
    def in_set_order(line):
        yield len(line), list(set(line.split()))

    with small_buffers():
        here, there = (
            list(mr.run(text, in_set_order, lambda _, lists: lists, **settings))
            for settings in ({"workers": 1}, {"cluster": cluster})
        )
    assert there == here


@dataclass
class Point:
    x: int


def test_items_of_a_class_that_workers_cannot_import(cluster):
    points = (Point(x) for x in range(20))
    result = mr.run(mr.items(points), lambda point: [Point(-point.x)], cluster=cluster)
    assert list(result) == [Point(-x) for x in range(20)]


def test_stream_from_stdin_to_stdout(cluster):
    commands = ["--mapper", "tr ' ' '\\n' | grep .", "--reducer", "uniq", "--reducers", 2]
    done = run_mr("stream", "-", *commands, "--cluster", cluster, stdin=TEXT.encode())
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode().split() == sorted(set(TEXT.split()))


def test_every_thread_runs_at_once_in_a_process_that_is_set_up_once(cluster, tmp_path):
    def setup():
        (tmp_path / str(os.getpid())).touch(exist_ok=False)

    def meet(_):
        until(lambda: len(os.listdir(tmp_path)) == 3, seconds=30)
        yield os.getpid()

    assert len(set(mr.run(mr.items(range(12)), meet, setup=setup, cluster=cluster))) == 3


def test_a_client_is_used_and_left_open_and_empty(cluster, text):
    from distributed import Client

    with Client(cluster, set_as_default=False) as client:
        assert list(mr.wordcount(text, cluster=client)) == count_words(TEXT)
        until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    with pytest.raises(mr.Error, match="Client that is open"):
        mr.wordcount(text, cluster=client)


def test_workers_write_the_parts_of_a_shared_folder(cluster, text, tmp_path):
    with small_buffers(piece=256):
        mr.wordcount(text, output=f"{tmp_path}/out/", cluster=cluster)
    success, *parts = sorted((tmp_path / "out").iterdir())
    assert success.name == "_SUCCESS" and len(parts) > 1
    assert b"".join(part.read_bytes() for part in parts) == COUNTS


def test_from_s3_to_s3(cluster, s3, bucket):
    s3.pipe({f"{bucket}/in/a": TEXT.encode(), f"{bucket}/in/b.gz": gzip.compress(TEXT.encode())})
    settings = {"cluster": cluster, "scratch": f"{bucket}/scratch"}
    with small_buffers(task=16384):
        mr.wordcount(f"{bucket}/in", output=f"{bucket}/out/", **settings).close()
    success, *parts = s3.find(f"{bucket}/out")
    assert success.endswith("/_SUCCESS") and len(parts) > 1
    assert b"".join(map(s3.cat, parts)) == as_tsv(count_words(f"{TEXT} {TEXT}"))
    assert objects(s3, f"{bucket}/scratch") == uploads(s3, bucket) == []


# Memory


def test_memory_is_per_task_and_fits_the_workers_limit(cluster, text, caplog):
    stats = mr.wordcount(text, cluster=cluster).stats
    assert (stats["workers"], stats["memory"]) == (3, int(0.6 * 1024 * MIB))
    stats = mr.wordcount(text, cluster=cluster, memory="128M", workers=2).stats
    assert (stats["workers"], stats["memory"]) == (2, 128 * MIB)
    assert "--memory" not in caplog.text
    mr.wordcount(text, cluster=cluster, memory="2G")
    assert re.search(r"the worker tcp://127.0.0.1:\d+ has .* --memory lets", caplog.text)


# Workers that come and go


def test_killing_a_worker_and_adding_one_change_nothing(cluster, add_worker, tmp_path):
    doomed, _ = add_worker(ROLE="doomed")

    def mapper(number):
        mr.counter("records")
        role = os.environ.get("ROLE", "old")
        (tmp_path / role).write_text(str(os.getpid()))
        until(lambda: role != "doomed" and (tmp_path / "new").exists())
        yield number % 5, number

    def meddle():
        until(lambda: (tmp_path / "doomed").exists() and (tmp_path / "doomed").read_text())
        doomed.kill()
        add_worker(threads=2, ROLE="new")

    meddler = threading.Thread(target=meddle)
    meddler.start()
    try:
        result = mr.run(mr.items(range(100)), mapper, combiner=sum, cluster=cluster)
    finally:
        meddler.join()
    assert list(result) == [(key, sum(range(key, 100, 5))) for key in range(5)]
    assert result.counters == {"records": 100}
    assert is_gone(int((tmp_path / "doomed").read_text()))


def test_an_adaptive_cluster_grows_from_nothing_and_its_malloc_setting_is_dropped(tmp_path):
    from distributed import LocalCluster

    def meet(_):
        (tmp_path / f"pid{os.getpid()}").touch()
        until(lambda: len(list(tmp_path.glob("pid*"))) >= 2)
        yield os.environ.get("MALLOC_TRIM_THRESHOLD_")

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, memory_limit="1GiB", **loopback) as dask:
        dask.adapt(minimum=0, maximum=2, interval="100ms", target_duration="100ms", wait_count=50)
        assert list(mr.run(mr.items(range(4)), meet, cluster=dask)) == [None] * 4
        with dask.get_client() as client:
            assert all(client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values())


def test_a_task_that_dies_is_retried_but_not_for_ever(cluster, tmp_path):
    def die_once(number):
        mr.counter("records")
        if number == 7 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        yield number

    result = mr.run(mr.items(range(9)), die_once, cluster=cluster)
    assert (list(result), result.counters) == (list(range(9)), {"records": 9})
    assert result.stats["retries"] == 1
    with pytest.raises(mr.Error, match=r"3 workers died .* exit status 3"):
        mr.run(mr.items([1]), lambda _: os._exit(3), cluster=cluster)


def test_a_failure_names_its_worker_and_stops_the_other_tasks(cluster, tmp_path, scratch):
    def mapper(number):
        if number == 0:
            (tmp_path / str(os.getpid())).touch()
            signal.pause()
        until(lambda: os.listdir(tmp_path))
        raise ZeroDivisionError

    with pytest.raises(mr.Error, match=r"(?s)ZeroDivisionError.*on the worker tcp://127.0.0.1"):
        mr.run(mr.items(range(2)), mapper, cluster=cluster)
    assert is_gone(int(*os.listdir(tmp_path)))
    assert [path for path in scratch.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_tasks_end_with_their_driver(cluster, text, tmp_path, number):
    mapper = f"echo $PPID > {tmp_path}/pid.new; mv {tmp_path}/pid.new {tmp_path}/pid; sleep 100"
    command = [*MR, "stream", text, "--mapper", mapper, "-j1", "--cluster", cluster]
    with subprocess.Popen(command) as driver:
        try:
            until((tmp_path / "pid").exists)
        finally:
            driver.send_signal(number)
    assert driver.returncode == (130 if number == signal.SIGINT else -number)
    until(partial(is_gone, int((tmp_path / "pid").read_text())), seconds=30)


# Checks before work starts


def test_an_unreachable_scheduler(text):
    address = f"tcp://127.0.0.1:{closed_port()}"
    done = run_mr("wordcount", text, "--cluster", address)
    assert done.returncode == 1 and b"Traceback" not in done.stderr
    assert f"cannot reach a Dask scheduler at {address}" in done.stderr.decode()


def test_a_cluster_that_is_empty_or_falls_apart(s3_server, text, tmp_path, monkeypatch):
    monkeypatch.setattr("mapreduce.workers.dask.cluster._FIRST_WORKER_SECONDS", 0)
    impatient = s3_server.environment | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    with closing(Dask(tmp_path, impatient)) as dask:
        with pytest.raises(mr.Error, match=f"no workers; start .*dask worker {dask.address}"):
            mr.wordcount(text, cluster=dask.address)
        address = dask.add_worker().said(WORKER_AT)
        worker = dask.processes[-1].popen.pid
        with pytest.raises(mr.Error, match=f"workers kept dying on records 1 to 1.*{address}"):
            mr.run(mr.items([1]), lambda _: os.kill(worker, 9), cluster=dask.address)
        dask.add_worker().said(WORKER_AT)
        scheduler = dask.processes[0].popen.pid
        with pytest.raises(mr.Error, match="lost touch with the Dask cluster"):
            mr.run(mr.items([1]), lambda _: os.kill(scheduler, 9), cluster=dask.address)


@pytest.mark.parametrize("given", ["", " ", 8786, True])
def test_what_is_no_cluster_is_refused(text, given):
    with pytest.raises(mr.Error, match="cluster must be an address"):
        mr.wordcount(text, cluster=given)


def test_a_worker_with_other_sources_is_named(cluster, add_worker, text, tmp_path):
    copy = tmp_path / "other/mapreduce"
    shutil.copytree(ROOT / "mapreduce", copy, ignore=shutil.ignore_patterns("*.c"))
    with (copy / "sizes.py").open("a") as source:
        source.write("# changed\n")
    _, address = add_worker(PYTHONPATH=str(copy.parent))
    with pytest.raises(mr.Error, match=f"(?s)worker {address} has mapreduce .*install the driver"):
        mr.wordcount(text, cluster=cluster)


def test_a_newcomer_without_mapreduce_is_named(cluster, add_worker, tmp_path):
    (tmp_path / "mapreduce.py").write_text("raise ImportError('it is not installed')")
    added = []

    def items():
        added.extend(add_worker(PYTHONPATH=str(tmp_path)))
        yield from itertools.count()

    with pytest.raises(mr.Error, match=r"cannot load mapreduce: .*not installed") as caught:
        mr.run(mr.items(items()), lambda _: time.sleep(0.01), cluster=cluster)
    assert f"the worker {added[1]} " in str(caught.value)


def test_a_worker_that_sees_other_storage_is_named(cluster, add_worker, s3, bucket, text, tmp_path):
    # Its endpoint is a server that has nothing.
    with serving({}) as (empty, _):
        _, address = add_worker(**s3_variables(empty.rpartition(":")[2]))
        s3.pipe(f"{bucket}/text", b"a")
        for ability, source, settings in [
            (f"see the input {bucket}/text", f"{bucket}/text", {}),
            ("use the scratch place", text, {"scratch": bucket}),
            ("write the output folder", text, {"output": f"{bucket}/out/"}),
        ]:
            expected = f"(?s)^the worker {address} cannot {ability}.*credentials and endpoint"
            with pytest.raises(mr.Error, match=expected):
                mr.wordcount(source, cluster=cluster, **settings)
    assert objects(s3, bucket) == ["/text"]


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs /proc")
def test_folders_that_only_the_driver_sees(cluster, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").symlink_to("/proc/self/cwd")  # another folder in each process
    with pytest.raises(mr.Error, match=r"(?s)cannot see the input .*same path.*also unfit: tcp"):
        mr.wordcount(tmp_path / "here" / text.name, cluster=cluster)
    with pytest.raises(mr.Error, match=r"(?s)cannot use the scratch place.*give --scratch"):
        mr.wordcount(text, cluster=cluster, scratch=tmp_path / "here/scratch")


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("distributed", "cluster", ["--cluster", "tcp://127.0.0.1:{port}"]),
        ("fsspec", "s3", ["-o", "s3://bucket/out"]),
        ("s3fs", "s3", ["--scratch", "s3://bucket"]),
    ],
)
def test_a_missing_extra_names_its_install_command(text, module, extra, arguments):
    code = f"import sys; sys.modules[{module!r}] = None; import mapreduce.__main__"
    arguments = [argument.format(port=closed_port()) for argument in arguments]
    done = run_python("-c", code, "wordcount", text, *arguments)
    assert done.returncode == 1 and f"pip install -e '.[{extra}]'" in done.stderr.decode()


# URLs, with no cluster


@pytest.mark.parametrize("role", ["source", "scratch", "output", "folder"])
def test_a_missing_bucket_fails_before_work_and_is_not_made(s3, text, role):
    url = "s3://no-such-bucket/name"
    settings = {"source": text} | ({"output": f"{url}/"} if role == "folder" else {role: url})
    with pytest.raises(mr.Error, match=f"{url}.*no such file or bucket"):
        mr.run(mapper=lambda _: 1 / 0, workers=0, **settings)
    assert not s3.exists("no-such-bucket")


def test_globs_and_folders_name_what_they_do_on_disk(s3, bucket, tmp_path):
    names = ["a.txt", "a/b.txt", "a-b.txt", "a/.hidden", "a/_SUCCESS", ".git/c.txt", "d[1].txt"]
    names += ["g[1]/f.txt", "g[1]/.h.txt", "g[1]/h[2]/i.txt", "g1/f.txt", "k1/f.txt"]
    for name in [*names, "a/deep/e.log", "empty.txt"]:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(name * (name != "empty.txt"))
        s3.put_file(tmp_path / "in" / name, f"{bucket}/in/{name}")
    s3.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key="in/a/")  # a folder's marker
    patterns = ["", "/", "/*.txt", "/**", "/**/*.txt", "/a*", "/a/.h*", "/d[1].txt", "/?.txt"]
    patterns += ["/g[1]", "/g[1]/*.txt", "/g[1]/**/*.txt", "/g[1]/h[2]/*", "/k[1]/*.txt"]
    for pattern in patterns:
        here, there = (
            [(name.removeprefix(root), text) for name, text in mr.files(f"{root}/in{pattern}")]
            for root in (str(tmp_path), bucket)
        )
        assert there == here, pattern
    with pytest.raises(mr.Error, match="no file matches"):
        list(mr.text(f"{bucket}/in/*.csv"))


def test_a_folder_beside_an_object_of_its_name(s3, bucket):
    contents = {"same": b"", "same/a": b"inside", "full": b"object", "full/a": b"folder"}
    s3.pipe({f"{bucket}/{name}": data for name, data in contents.items()})
    expected = dict.fromkeys(["same", "same/", "same/*", "sa*"], "inside")
    for pattern, line in (expected | {"full": "object", "full/": "folder"}).items():
        assert list(mr.text(f"{bucket}/{pattern}")) == [line], pattern


def test_a_public_bucket_without_credentials(s3, bucket, monkeypatch):
    s3.pipe_file(f"{bucket}/text", b"a a", ACL="public-read")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert b"set FSSPEC_S3_ANON=true" in run_mr("wordcount", f"{bucket}/text").stderr
    monkeypatch.setenv("FSSPEC_S3_ANON", "true")
    assert run_mr("wordcount", f"{bucket}/text").stdout == b"a\t2\n"


def test_the_parts_of_an_upload_are_equal(s3, bucket, monkeypatch):
    from aiobotocore.client import AioBaseClient

    call, sizes = AioBaseClient._make_api_call, []

    async def noting(self, method, parameters):
        if method == "UploadPart":
            sizes.append(len(parameters["Body"]))
        return await call(self, method, parameters)

    monkeypatch.setattr(AioBaseClient, "_make_api_call", noting)
    data, writer = random.Random(5).randbytes(21 * MIB), RemoteWriter(f"{bucket}/out", 100 * 10**9)
    writer.write(data[:7], data[7 : 11 * MIB], data[11 * MIB :])
    writer.finish()
    assert sizes == [10 * MIB, 10 * MIB, MIB] and s3.cat(f"{bucket}/out") == data


def test_parquet_is_read_by_ranges(s3, bucket):
    import pyarrow.parquet

    with s3.open(f"{bucket}/rows.parquet", "wb") as file:
        pyarrow.parquet.write_table(pyarrow.table({"n": range(100)}), file, row_group_size=30)
    assert list(mr.parquet(f"{bucket}/rows.parquet", field="n")) == list(range(100))


def test_any_sequence_of_reads_gives_the_right_bytes(tmp_path):
    rng, store = random.Random(3), RemoteStore()
    contents = {name: rng.randbytes(300) for name in "ab"}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    files = list(store.find(f"file://{tmp_path}"))
    for _ in range(300):
        file, at = rng.choice(files), rng.randrange(301)
        for _ in range(5):
            size = rng.randrange(min(300 - at, 40) + 1)
            assert store.read_input(file, at, size) == contents[file.name[-1]][at : at + size]
            at += rng.randrange(size + 1)


def test_an_object_that_is_replaced_mid_job(s3, bucket):
    s3.pipe(f"{bucket}/text", b"old\n" * 4000)

    def replace(line):
        if not done:
            s3.pipe(f"{bucket}/text", b"new\n" * 4000)
        done.append(line)

    done = []
    with small_buffers(), pytest.raises(mr.Error, match="input changed"):
        mr.run(f"{bucket}/text", replace, workers=0)
    assert "new" not in done


def test_a_file_is_no_object_until_it_is_finished(s3, bucket):
    data = random.Random(4).randbytes(9 * MIB)  # more than one part
    kept, dropped = RemoteWriter(f"{bucket}/kept"), RemoteWriter(f"{bucket}/dropped")
    for writer in (kept, dropped):
        writer.write(data, b"end")
    dropped.abandon()
    del dropped, writer
    assert objects(s3, bucket) == []
    kept.finish()
    assert objects(s3, bucket) == ["/kept"] and uploads(s3, bucket) == []
    assert s3.cat(f"{bucket}/kept") == data + b"end"


@pytest.mark.parametrize("name", ["out.tsv", "out/"])
def test_failing_at_any_upload_leaves_nothing(s3, bucket, text, name, monkeypatch):
    from aiobotocore.client import AioBaseClient

    call, left = AioBaseClient._make_api_call, [0]

    async def failing(self, method, *arguments, **options):
        if method.startswith(("Put", "Upload", "Create", "Complete")):
            left[0] -= 1
            if left[0] == 0:
                raise OSError("the network is down")
        return await call(self, method, *arguments, **options)

    monkeypatch.setattr(AioBaseClient, "_make_api_call", failing)
    for failures in range(1, 50):
        left[0] = failures
        try:
            with small_buffers(piece=256):
                mr.wordcount(text, output=f"{bucket}/{name}", workers=0)
            break
        except mr.Error as error:
            assert "the network is down" in str(error)
            assert objects(s3, bucket) == uploads(s3, bucket) == []
    assert failures > 2  # the probe and the output have each failed
    assert b"".join(map(s3.cat, s3.find(bucket))) == COUNTS


def test_a_folder_on_s3_is_replaced(s3, bucket, text):
    for name in ("_SUCCESS", "part-00000", "a=b/part-00000", ".mapreduce-killed/part-00000"):
        s3.pipe(f"{bucket}/out/{name}", b"old")
    mr.wordcount(text, output=f"{bucket}/out/", overwrite=True, workers=0)
    assert objects(s3, bucket) == ["/out/_SUCCESS", "/out/part-00000"]
    assert s3.cat(f"{bucket}/out/part-00000") == COUNTS


def test_outputs_that_would_lose_data_are_refused(s3, bucket):
    s3.pipe(f"{bucket}/in/text", b"a")
    for output, why in [("in/text", "also an input"), ("in/", "not empty"), ("i*/", "cannot have")]:
        with pytest.raises(mr.Error, match=why):
            mr.wordcount(f"{bucket}/in/text", output=f"{bucket}/{output}")
    with pytest.raises(mr.Error, match="ZeroDivisionError"):
        mr.run(mr.items([1]), lambda _: 1 / 0, output=f"{bucket}/in/text", workers=0)
    assert s3.cat(f"{bucket}/in/text") == b"a"


def test_local_workers_use_s3_and_a_result_goes_at_exit(s3, bucket):
    s3.pipe(f"{bucket}/text", TEXT.encode())
    code = f"""if True:
        import mapreduce as mr
        places = dict(output="{bucket}/out.gz", scratch="{bucket}/scratch", workers=2)
        result = mr.count("{bucket}/text", str.split, **places)"""
    done = run_python("-c", code)
    assert (done.returncode, done.stderr) == (0, b"")
    assert objects(s3, bucket) == ["/out.gz", "/text"]
    assert gzip.decompress(s3.cat(f"{bucket}/out.gz")) == COUNTS


# Checkpoints


@pytest.mark.parametrize("is_on_cluster", [True, False], ids=["cluster", "local"])
def test_a_job_resumes_from_s3_with_other_limits(s3, bucket, request, tmp_path, is_on_cluster):
    failing, calls = tmp_path / "failing", tmp_path / "calls"

    def mapper(line):
        if line == "stop" and failing.exists():
            raise ValueError(line)
        with calls.open("a") as file:
            print(line, file=file)
        return words(line)

    def run(**limits):
        calls.write_text("")
        with tiny_buffers(saving=(0, 0), working=MIB, task=MIB, fan_in=128):
            result = mr.run(f"{bucket}/in", mapper, combiner=sum, **places, **limits)
        with closing(result):
            assert list(result) == sorted(Counter(lines).items())
            assert result.counters == {"lines": len(lines)}
        return sorted(calls.read_text().split())

    places = {"checkpoint": f"{bucket}/checkpoint"}
    places |= {"cluster": request.getfixturevalue("cluster")} if is_on_cluster else {}
    lines = ["a", "a", "stop", "c"]
    s3.pipe(f"{bucket}/in/1", "\n".join(lines).encode())
    failing.touch()
    with pytest.raises(mr.UserCodeError):
        run(workers=1, memory="512M")
    failing.unlink()
    lines.append("new")
    s3.pipe(f"{bucket}/in/2", b"new")
    assert run(workers=2, memory="1G") == ["c", "new", "stop"]
    kept = objects(s3, bucket)
    assert all(name.startswith(("/in/", "/checkpoint/job-")) for name in kept)
    assert (run(workers=1), objects(s3, bucket)) == ([], kept)


def test_damaged_and_missing_objects_of_a_checkpoint_are_recomputed(s3, bucket, text):
    def run():
        with closing(mr.wordcount(text, checkpoint=f"{bucket}/checkpoint", workers=0)) as result:
            assert as_tsv(result) == COUNTS
            return result.stats["reused_tasks"]

    assert not run()
    for damage in s3.rm, lambda name: s3.pipe(name, bytes(s3.size(name))):
        for name in s3.find(bucket):
            if "-" not in name.rpartition("/")[2]:  # the entries stay, and name these files
                damage(name)
        assert not run()
    assert run()


# Credentials


def signed(url):
    return url.replace("://", "://user:hunter2@") + "?signature=hunter2/x"


@pytest.mark.parametrize(
    ("url", "safe"),
    [
        ("s3://key:se/cr+et@bucket/a@b", "s3://bucket/a@b"),
        ("ftp://me@example.org:pass@host:21/a", "ftp://host:21/a"),
        ("https://token@host/a.gz?sig=a/b&c=d", "https://host/a.gz"),
        ("http://host:8080/a@b", "http://host:8080/a@b"),
        ("s3://bucket/day?/part=1/*", "s3://bucket/day?/part=1/*"),
        ("me:you@home?a=b", "me:you@home?a=b"),
    ],
)
def test_what_is_shown_of_a_url(url, safe):
    assert shown(url) == safe


def test_a_signed_url_is_read_in_growing_ranges_and_never_shown(tmp_path):
    files = {"/text": TEXT.encode(), "/bad": b"\xff"}
    with serving(files) as (host, asked):
        with tiny_buffers(task=MIB, working=MIB):
            result = mr.wordcount(signed(f"{host}/text"), workers=0, report=tmp_path / "report")
        assert list(result) == count_words(TEXT)
        assert 1 < len(asked) < 15  # for some 200 windows
        said = [json.dumps(result.stats), (tmp_path / "report").read_text()]
        said += mr.run(signed(f"{host}/text"), lambda _: [mr.input_path()], workers=0)
        for source, output in [("bad", None), ("none", None), ("text", "text"), ("text", "out")]:
            with pytest.raises(mr.Error, match=host) as caught:
                output = output and signed(f"{host}/{output}")
                mr.wordcount(signed(f"{host}/{source}"), output=output)
            said += traceback.format_exception(caught.value)
    assert "hunter2" not in "".join(said)


def test_http_failures_are_told_apart(text):
    with serving({}) as (host, _):
        with pytest.raises(mr.Error, match="status 404"):
            mr.wordcount(f"{host}/text")
        with pytest.raises(mr.Error, match="kind of URL does not allow it"):
            mr.wordcount(text, output=f"{host}/out")
    with pytest.raises(mr.Error, match="Cannot connect"):
        mr.wordcount(f"http://127.0.0.1:{closed_port()}/text")


def test_a_server_that_ignores_ranges_is_refused():
    server = serving({"/text": TEXT.encode()}, has_ranges=False)
    with server as (host, _), tiny_buffers(), pytest.raises(mr.Error, match="not serve ranges"):
        mr.wordcount(f"{host}/text", workers=0)


def test_keys_are_left_out_of_what_a_library_says(s3, bucket, monkeypatch):
    with pytest.raises(mr.Error) as caught:
        mr.wordcount(bucket.replace("://", "://hunter2:hunter2/x@") + "/text")
    assert "hunter2" not in str(caught.value)
    monkeypatch.setattr(type(s3), "_call_s3", mock.AsyncMock(side_effect=PermissionError(SECRET)))
    with pytest.raises(mr.Error, match=r": \$AWS_SECRET_ACCESS_KEY; check the credentials"):
        mr.wordcount(f"{bucket}/text")


def test_rejects_and_a_failed_record_come_back_from_a_cluster(cluster, tmp_path):
    rejects = tmp_path / "r.jsonl"
    numbers, invert = mr.items([1, 0, 2]), lambda number: [1 / number]
    result = mr.run(numbers, invert, cluster=cluster, skip_errors=1, rejects=rejects)
    assert list(result) == [1, 0.5]
    assert rejects.read_text().endswith('"record": 0}\n')
    with pytest.raises(mr.UserCodeError, match="on the worker") as caught:
        mr.run(numbers, invert, cluster=cluster)
    assert (caught.value.line, caught.value.record) == (2, 0)
