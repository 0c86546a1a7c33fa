"""Checkpoints: any subset of the saved work, under any buffers, gives a fresh run's result."""

import csv
import gzip
import json
import os
import tarfile
from collections import Counter
from itertools import cycle
from pathlib import Path
from random import Random

import pyarrow
import pyarrow.parquet
import pytest
from support import ranked, tiny_buffers

import mapreduce as mr

OFTEN = (0, 0)  # every record, or window of words, is a part of its own
WORDS = ["a", "bé", "ccc", "d", "ee", "f", "語"]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")


def lines_of(random, count=16):
    return [" ".join(random.choices(WORDS, k=random.randint(1, 4))) for _ in range(count)]


def write_text(name, lines):
    data = "".join(f"{line}\r\n" for line in lines).encode()
    Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)


def write_csv(name, lines):
    with (gzip.open if name.endswith(".gz") else open)(name, "wt", newline="") as file:
        csv.writer(file).writerows([("text", "other"), *((line, "x\ny") for line in lines)])


def write_jsonl(name, lines):
    write_text(name, [json.dumps({"text": line}) for line in lines])


def write_parquet(name, lines):
    pyarrow.parquet.write_table(pyarrow.table({"text": lines}), name, row_group_size=7)


def write_tar(name, lines):
    with tarfile.open(name, "w:gz" if name.endswith("gz") else "w") as archive:
        for number, part in enumerate([lines[:3], lines[3:]]):
            write_text("member", part)
            archive.add("member", f"{number}.txt")


FORMATS = {
    "txt": (write_text, mr.text),
    "gz": (write_text, mr.text),
    "tar": (write_tar, mr.text),
    "tgz": (write_tar, mr.text),
    "csv": (write_csv, lambda path: mr.csv(path, field="text")),
    "csv.gz": (write_csv, lambda path: mr.csv(path, field="text")),
    "jsonl": (write_jsonl, lambda path: mr.jsonl(path, field="text")),
    "parquet": (write_parquet, lambda path: mr.parquet(path, field="text")),
}


def numbered_words(line):
    mr.counter("lines")
    for number, word in enumerate(line.split()):
        yield word, number


def listed(key, values):
    yield key, list(values)


def grouped(lines):
    groups = {}
    for line in lines:
        for word, number in numbered_words(line):
            groups.setdefault(word, []).append(number)
    return sorted(groups.items())


def phrases(lines):
    pairs = (zip(words := line.split(), words[1:], strict=False) for line in lines)
    return ranked(Counter(" ".join(pair) for some in pairs for pair in some))


JOBS = {
    "copy": (lambda source, **s: mr.run(source, **s), list),
    "batches": (lambda source, **s: mr.run(source.batches(3), iter, **s), list),
    "group": (lambda source, **s: mr.run(source, numbered_words, listed, **s), grouped),
    "phrases": (lambda source, **s: mr.wordcount(source, ngrams=2, **s), phrases),
}


def lose_some(random, share):
    """Damage or delete files, and with them the snapshot that would skip everything."""
    for path in sorted(Path("ck").glob("*/*")):
        if random.random() < share or b"JobOutput" in path.read_bytes():
            data = path.read_bytes()
            path.unlink()
            if cut := random.randrange(len(data)) * random.randint(0, 1):
                path.write_bytes(random.choice([data[:cut], data[:cut].ljust(len(data), b"?")]))


def any_buffers(random):
    sizes = {"window": random.choice([16, 64, 400]), "task": random.choice([100, 1024])}
    return tiny_buffers(saving=random.choice([OFTEN, OFTEN, (9, 9)]), **sizes)


# Each format has one job that takes records, and most have the word count, which reads otherwise.
PAIRS = [
    *zip(FORMATS, cycle(["group", "copy", "batches"])),
    *((extension, "phrases") for extension in ("txt", "gz", "tgz", "csv", "parquet")),
]


@pytest.mark.parametrize(("extension", "job"), PAIRS)
def test_any_part_of_a_checkpoint_and_any_change_of_files(extension, job):
    random, files = Random(extension + job), {}
    (write, read), (run, oracle) = FORMATS[extension], JOBS[job]
    reused = 0
    for attempt in range(5):
        if attempt in (0, 2, 3):
            name = f"in/{random.randrange(3)}.{extension}"
            files[name] = lines_of(random)
            write(name, files[name])
        with any_buffers(random):
            result = run(read("in"), checkpoint="ck", workers=2 if attempt in (0, 3) else 0)
        lines = [line for name in sorted(files) for line in files[name]]
        assert list(result) == oracle(lines)
        assert result.counters["lines"] == len(lines) * (job == "group")
        reused += result.stats["reused_tasks"]
        lose_some(random, 0.15)
    assert reused


@pytest.mark.parametrize("kind", ["items", "result", "checkpointed"])
def test_objects_are_known_by_their_contents(kind):
    random = Random(kind)
    lines = lines_of(random, 6)
    for attempt in range(5):
        lines[3] = "changed" if attempt > 2 else lines[3]
        source = mr.items(iter(lines))
        if kind != "items":
            source = mr.run(source, workers=0, checkpoint="up" if kind == "checkpointed" else None)
        with tiny_buffers(saving=OFTEN):
            result = mr.run(source, numbered_words, listed, checkpoint="ck", workers=attempt % 3)
        assert list(result) == grouped(lines)
        assert bool(result.stats["reused_tasks"]) == (attempt not in (0, 3))
        lose_some(random, 0.15)


def noted(line):
    with open("calls", "a") as calls:
        print(line, file=calls)
    if line == "stop" and os.path.exists("failing"):
        raise ValueError(line)
    return [(line, 1)]


def calls():
    found = Path("calls").read_text().split() if os.path.exists("calls") else []
    Path("calls").write_text("")
    return found


@pytest.mark.parametrize("extension", FORMATS)
def test_a_failed_job_goes_on_from_the_record_that_it_had_reached(extension):
    write, read = FORMATS[extension]
    lines = [*map(str, range(16)), "stop", "after"]
    write(f"in/a.{extension}", lines)
    Path("failing").touch()
    with tiny_buffers(saving=OFTEN, window=4096, task=1 << 20):
        with pytest.raises(mr.UserCodeError):
            mr.run(read("in"), noted, checkpoint="ck", workers=1)
        assert calls() == lines[:-1]
        os.remove("failing")
        result = mr.run(read("in"), noted, checkpoint="ck", workers=2)
    assert list(result) == [(line, 1) for line in lines]
    assert sorted(calls()) == ["after", "stop"]
    fresh, again = (mr.run(read("in"), noted, workers=0, checkpoint=one) for one in (None, "ck"))
    assert len({one.stats["input_bytes"] for one in (result, fresh, again)}) == 1


def test_a_slow_reducer_goes_on_from_the_key_that_it_had_reached():
    def reducer(key, _):
        return noted(key)

    pairs = mr.items([(key, 0) for key in [*"abcdefgh", "stop", "z"]])
    Path("failing").touch()
    with tiny_buffers(saving=OFTEN, fan_in=128, working=1 << 20):
        with pytest.raises(mr.UserCodeError):
            mr.run(pairs, reducer=reducer, checkpoint="ck", workers=1)
        assert calls() == [*"abcdefgh", "stop"]
        os.remove("failing")
        result = mr.run(pairs, reducer=reducer, checkpoint="ck", workers=3)
    assert list(result) == [(key, 1) for key, _ in pairs]
    assert sorted(calls()) == ["stop", "z"]


def test_only_new_files_are_mapped_and_none_for_another_reducer_or_output():
    for name in "ac":
        write_text(f"in/{name}", [name])
    with tiny_buffers(saving=OFTEN):
        mr.run("in", noted, combiner=sum, checkpoint="ck")
        write_text("in/b", ["b"])
        assert len(mr.run("in", noted, combiner=sum, checkpoint="ck")) == 3
        assert sorted(calls()) == [*"abc"]
        for output in "out.jsonl", "out.csv", "out.jsonl":
            mr.run("in", noted, listed, combiner=sum, checkpoint="ck", output=output, keep=False)
    assert list(mr.jsonl("out.jsonl")) == [[name, [1]] for name in "abc"]
    assert Path("out.csv").read_text().splitlines() == [f"{name},[1]" for name in "abc"]
    assert calls() == []


def test_draws_follow_a_files_number():
    def draw(_):
        yield mr.random()

    for name in "ba":
        write_text(f"in/{name}", [name])
        assert list(mr.run("in", draw, checkpoint="ck")) == list(mr.run("in", draw))


def test_a_file_that_keeps_its_size_and_time_is_still_seen_to_change():
    for word in "ab":
        Path("in/a").write_text(word + " " * 9000)
        os.utime("in/a", (1, 1))
        assert list(mr.wordcount("in", checkpoint="ck")) == [(word, 1)]


def test_supersteps_go_on_from_the_latest_barrier():
    def compute(vertex, messages):
        noted("stop" if vertex.superstep == 5 else str(vertex.superstep))
        vertex.value += sum(messages)
        mr.counter("sum", vertex.value)
        vertex.send_all(1)

    def run(**settings):
        seen = []
        graph = mr.items([(n, 0, [(n + 1) % 6]) for n in range(6)])
        return mr.supersteps(graph, compute, until=lambda t: seen.append(t) or seen[6:], **settings)

    fresh = run()
    Path("failing").touch()
    with tiny_buffers(saving=OFTEN):
        with pytest.raises(mr.UserCodeError):
            run(checkpoint="ck", workers=1)
        calls()
        os.remove("failing")
        resumed = run(checkpoint="ck", workers=2)
    assert set(calls()) == {"stop", "6", "7"}
    assert (list(resumed), resumed.counters) == (list(fresh), fresh.counters)
    assert resumed.stats["supersteps"] == 8
