"""URLs other than S3's: HTTP, SFTP, and stores that commit a file whenever it is closed."""

import gc
import itertools
import os
import re
from unittest import mock

import fsspec
import pytest
from fsspec.registry import _registry
from fsspec.spec import AbstractBufferedFile
from servers import clean_environment, serving, serving_sftp
from support import as_tsv, count_words, run_mr, tiny_buffers

import mapreduce as mr
from mapreduce.storage.uploads import part_size

TEXT = "".join(f"word{number % 97} and{number % 7}\n" for number in range(300))
COUNTS = as_tsv(count_words(TEXT))
MIB = 1 << 20


@pytest.fixture(autouse=True)
def loopback_only(tmp_path):
    environment = clean_environment() | {"HOME": str(tmp_path)}
    environment.pop("SSH_AUTH_SOCK", None)
    with mock.patch.dict(os.environ, environment, clear=True):
        yield


class Blob(AbstractBufferedFile):
    """Like adlfs's file, it ignores `autocommit`, and has no `commit` or `discard` of its own."""

    def _initiate_upload(self):
        self.blocks = []

    def _upload_chunk(self, final=False):
        self.fs.request()
        self.blocks.append(self.buffer.getvalue())
        if final:
            self.fs.put_blob(self.path, b"".join(self.blocks))

    def _fetch_range(self, start, end):
        self.fs.request()
        return self.fs.blobs[self.path][start:end]


class Blobs(fsspec.AbstractFileSystem):
    """A store in memory, with Azure's URLs and ETags. Request number `failing` fails."""

    @classmethod
    def _strip_protocol(cls, path):
        return re.sub(r"^\w+://|@[^/]*", "", path).rstrip("/")

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {"account": account[1]} if (account := re.search(r"@(\w+)", url)) else {}

    def request(self):
        assert self.storage_options.get("account") == "account"
        if next(self.requests) == self.failing:
            raise OSError("the network is down")

    def put_blob(self, path, data):
        self.blobs[path] = data
        self.history.append((path, data))

    def _open(self, path, mode="rb", **options):
        return Blob(self, path, mode, **options)

    def info(self, path, **_):
        details = super().info(path)
        return details | {"etag": f'"{details.get("etag")}"'}

    def ls(self, path, detail=True, **_):
        self.request()
        entries, prefix = {}, self._strip_protocol(path) + "/"
        for name, data in self.blobs.items():
            if name.startswith(prefix):
                child = prefix + name.removeprefix(prefix).partition("/")[0]
                kind = "file" if child == name else "directory"
                entries[child] = {"name": child, "type": kind, "size": len(data), "etag": id(data)}
        return list(entries.values() if detail else entries)

    def cp_file(self, source, target, **_):
        self.request()
        self.put_blob(target, self.blobs[source])

    def _rm(self, path):
        self.blobs.pop(path, None)


@pytest.fixture(params=["abfs", "unknown"])
def store(request, monkeypatch):
    """The store's class: under Azure's scheme, and as one of which nothing is known."""
    state = {"blobs": {}, "history": [], "requests": itertools.count(), "failing": None}
    url = f"{request.param}://box@account.dfs.core.windows.net"
    kind = type("Store", (Blobs,), state | {"protocol": request.param, "url": url})
    if request.param == "unknown":
        kind.url, kind._get_kwargs_from_urls = "unknown://box", lambda _: {"account": "account"}
    monkeypatch.setitem(_registry, request.param, kind)
    monkeypatch.setattr("mapreduce.storage.uploads._LEAST_PART", 256)
    monkeypatch.setattr("mapreduce.storage.uploads.MIB", 1)
    return kind


def test_the_old_output_stays_until_the_commit(store):
    store.blobs["box/out"] = b"old"
    with pytest.raises(mr.Error, match="ZeroDivisionError"):
        mr.run(mr.items([1]), lambda _: 1 / 0, output=f"{store.url}/out", workers=0)
    assert store.blobs == {"box/out": b"old"}
    mr.run(mr.items(["new"]), lambda word: [word], output=f"{store.url}/out", workers=0)
    assert [data for name, data in store.history if name == "box/out"] == [b"new\n"]


@pytest.mark.parametrize("name", ["out.tsv", "out/"])
def test_failing_at_any_request_changes_nothing(store, tmp_path, name):
    (tmp_path / "text").write_text(TEXT)
    before, failures = {"box/out.tsv": b"old"}, 0
    for store.failing in itertools.count():
        store.blobs, store.requests = dict(before), itertools.count()
        store.history.clear()
        try:
            with tiny_buffers(window=1024, block=512, piece=256, task=4096, working=65536):
                mr.wordcount(tmp_path / "text", output=f"{store.url}/{name}", workers=0)
        except mr.Error:
            failures += 1
        else:  # fsspec passes over some failures
            written = (data for path, data in sorted(store.blobs.items()) if name in path)
            assert b"".join(written) == COUNTS
            if next(store.requests) <= store.failing:
                break
            continue
        gc.collect(0)  # a file that is collected is closed
        assert store.blobs == before
        assert not any(path.endswith(("out.tsv", "_SUCCESS")) for path, _ in store.history)
    assert failures > 4


def test_failing_at_any_request_never_marks_a_mixture(store):
    old = {f"box/out/{name}": b"old" for name in ("part-00000", "a=b/part-00000", "_SUCCESS")}
    new, endings = {"box/out/part-00000": b"new\n", "box/out/_SUCCESS": b""}, set()
    for store.failing in itertools.count():
        store.blobs, store.requests, said = dict(old), itertools.count(), ""
        try:
            mr.run(mr.items(["new"]), output=f"{store.url}/out/", overwrite=True, workers=0)
        except mr.Error as error:
            said = str(error)
        if next(store.requests) <= store.failing:
            break
        endings.add(is_partial := "partly replaced" in said)
        seen = {name: data for name, data in store.blobs.items() if "/." not in name}
        if is_partial:
            assert "box/out/_SUCCESS" not in seen and b"new\n" in store.blobs.values()
        else:
            assert seen == (old if said else new), store.failing
    assert store.blobs == new and endings == {True, False}


@pytest.mark.parametrize("pattern", ["", "/", "/in", "/in/", "/in/*", "/in/text"])
def test_found_files_keep_their_container_and_account(store, pattern):
    store.blobs["box/in/text"] = b"a"
    store.blobs["box/.keep"] = b""
    assert list(mr.files(store.url + pattern)) == [(f"{store.url}/in/text", "a")]


def test_parts_are_few_enough_and_small():
    for size in (1, 80_000 * MIB, 80_000 * MIB + 1, 100 * 10**9, 5 * 10**12):
        part = part_size(size, 0)
        assert part == part_size(size, size - 1)
        assert size <= 10_000 * part < max(size, 80_000 * MIB) + 10_000 * MIB
    written = 0
    for _ in range(10_000):
        written += part_size(0, written)
    assert written > 5 * 10**12


def test_a_folder_is_not_taken_for_a_file(tmp_path):
    with pytest.raises(mr.Error, match="it is a folder; end it with /"):
        mr.run(mr.items([1]), lambda _: 1 / 0, output=f"file://{tmp_path}", workers=0)


def test_sftp(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path_factory.mktemp("home")))
    (home / ".ssh").mkdir()
    (tmp_path / "in").mkdir()
    (tmp_path / "in/text").write_text(TEXT)
    (tmp_path / "out").write_text("old")
    with serving_sftp(tmp_path, home / ".ssh/known_hosts") as url:
        for source, output in [("in/", "out"), ("in/", "parts/"), ("in/t*", "parts/")]:
            places = ["-o", f"{url}/{output}", "--scratch", f"{url}/work"]
            done = run_mr("wordcount", f"{url}/{source}", *places, "-j1", "--overwrite")
            assert (done.returncode, done.stderr) == (0, b"")
    assert (tmp_path / "out").read_bytes() == (tmp_path / "parts/part-00000").read_bytes() == COUNTS
    assert os.listdir(tmp_path / "work") == list(tmp_path.rglob(".mapreduce-*")) == []


@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
def test_a_page_that_is_replaced_mid_job(header):
    files, headers = {"/text": b"old\n" * 4000}, {header: "Mon, 04 Jan 2027 10:00:00 GMT"}

    def replace(line):
        assert line == "old"
        files["/text"], headers[header] = b"new\n" * 4000, "Mon, 04 Jan 2027 10:00:01 GMT"

    server = serving(files, headers=headers)
    with server as (host, _), tiny_buffers(), pytest.raises(mr.Error, match="input changed"):
        mr.run(f"{host}/text", replace, workers=0)


@pytest.mark.parametrize("failure", [429, 503, "cut"])
def test_passing_failures_are_retried_but_not_for_ever(failure, monkeypatch):
    monkeypatch.setattr("mapreduce.storage.urls._RETRY_SECONDS", (0, 0))
    faults = iter(())
    with serving({"/text": TEXT.encode()}, fault=lambda: next(faults, None)) as (host, _):
        for healthy in range(4):
            faults = iter([None] * healthy + [failure] * 2)
            assert list(mr.wordcount(f"{host}/text", workers=0)) == count_words(TEXT)
        faults = itertools.repeat(failure)
        with pytest.raises(mr.Error, match=f"cannot read {host}/text"):
            mr.wordcount(f"{host}/text", workers=0)


def test_a_server_that_gzips_what_it_may():
    with serving({"/text": TEXT.encode()}, gzips=True) as (host, _), tiny_buffers():
        assert list(mr.wordcount(f"{host}/text", workers=0)) == count_words(TEXT)
