"""An input that changes under a job fails it, unless it is a log that has only grown."""

import os

import pytest
from faults import is_first_time

import mapreduce as mr
from checks import watching

LINE = b"x" * 999 + b"\n"
LINES = 3000  # several windows, each large enough to be mapped


def shrink(path):
    os.truncate(path, len(LINE))


def replace(path):
    path.with_name("new").write_bytes(LINE * LINES)
    path.with_name("new").rename(path)


def overwrite(path):
    with path.open("r+b") as file:
        file.write(b"y")


def write_anew_and_longer(path):
    path.write_bytes(LINE.upper() * (LINES + 1))


def append(path):
    with path.open("ab") as file:
        file.write(b"more\n" * 1000)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").write_bytes(LINE * LINES)
    os.utime(tmp_path / "in", (0, 0))  # however coarse the clock, a write will show
    return tmp_path / "in"


def count_while(change, source, **settings):
    def keys(line):
        if is_first_time(source.with_name("mark")):
            change(source)
        return line[:5]

    return mr.count(source, keys, **settings)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("change", [shrink, replace, overwrite, write_anew_and_longer])
def test_a_changed_input_fails_the_job_by_name(source, tmp_path, scratch, change, workers):
    with pytest.raises(mr.Error, match=f"input changed .*{source}"):
        count_while(change, source, workers=workers, output=tmp_path / "out", scratch=scratch)
    assert not (tmp_path / "out").exists() and not watching.leftovers(tmp_path, scratch)


def test_a_removed_input_fails_the_job_by_name(source):
    with pytest.raises(mr.Error, match=f"{source}: No such file"):
        count_while(os.unlink, source, workers=0)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_log_that_grows_is_read_to_the_size_that_it_had(source, workers):
    assert list(count_while(append, source, workers=workers)) == [("xxxxx", LINES)]


@pytest.mark.parametrize("encoding", [None, "latin-1"])
def test_a_file_overwritten_after_its_last_read(source, encoding):
    def overwrite_once_read():
        from mapreduce.storage import LOCAL

        def read_input(file, offset, size, read=LOCAL.read_input):
            data = read(file, offset, size)
            if offset + size == file.size:
                overwrite(source)
            return data

        LOCAL.read_input = read_input

    with pytest.raises(mr.Error, match="input changed"):
        mr.wordcount(mr.text(source, encoding=encoding), workers=1, setup=overwrite_once_read)


def test_a_file_cut_short_under_its_mapping(source):
    def cut_once_mapped():
        from mapreduce.storage import LOCAL

        def read_input(*arguments, read=LOCAL.read_input):
            data = read(*arguments)
            if not isinstance(data.obj, bytes):
                shrink(source)  # so that touching `data` raises SIGBUS
            return data

        LOCAL.read_input = read_input

    with pytest.raises(mr.Error, match="input changed"):
        mr.wordcount(source, workers=1, setup=cut_once_mapped)
