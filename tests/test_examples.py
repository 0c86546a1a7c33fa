"""Each example, run as a user runs it, against a plain sequential answer or NetworkX."""

import json
import math
import os
import random
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from compression import zstd
from functools import cache
from itertools import pairwise

import networkx as nx
import pytest
from support import ROOT, run_python

from data_gen.__main__ import main as data_gen

EXAMPLES = ROOT / "examples"


def python(*arguments):
    done = run_python(*arguments, cwd=ROOT)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().splitlines()


def script(name, *inputs):
    return python(EXAMPLES / f"{name}.py", *inputs)


def mr_run(name, *inputs):
    return python("-m", "mapreduce", "run", EXAMPLES / f"{name}.py", *inputs)


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def fields(path):
    return [line.split("\t") for line in lines(path)]


def tsv(rows):
    return ["\t".join(map(str, row)) for row in rows]


both_ways = pytest.mark.parametrize("run", [script, mr_run])


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    @cache
    def generate(kind, size="100K", seed=0):
        path = tmp_path_factory.mktemp(kind) / kind
        options = (f"--size={size}", f"--seed={seed}", "--vocabulary=500", f"--output={path}")
        data_gen([kind, *options], standalone_mode=False)
        return path

    return generate


def word_counts(path):
    return tsv(sorted(Counter(path.read_text().split()).items()))


def test_billion_rows(tmp_path):
    rng = random.Random(0)
    temps = {
        name: [rng.randint(-999, 999) / 10 for _ in range(501)] for name in ("Oslo", "São Tomé")
    }
    rows = [f"{name};{temp}\n" for name, some in temps.items() for temp in some]
    rng.shuffle(rows)
    (path := tmp_path / "measurements.txt").write_text("".join(rows), encoding="utf-8")
    assert script("billion_rows", path) == [
        f"{name}={min(some):.1f}/{sum(some) / len(some):.1f}/{max(some):.1f}"
        for name, some in temps.items()
    ]


def test_token_counts(generated, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers

    path = generated("zipf")
    words = path.read_text().split()
    merges = [
        tuple(pair) for pair, _ in Counter(word[:2] for word in words if word[1:]).most_common(9)
    ]
    tokens = [*sorted(set("".join(words))), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: at for at, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(tmp_path / "tokenizer.json")
    encode = tokenizer.compile().encode
    counts = Counter(tokens[at] for line in lines(path) for at in encode(line).ids)
    assert any(len(token) == 2 for token in counts)
    expected = tsv((repr(token), count) for token, count in counts.items())
    assert sorted(script("token_counts", tmp_path, path)) == sorted(expected)


@both_ways
def test_wordcount(run, generated):
    assert run("wordcount", generated("zipf")) == word_counts(generated("zipf"))


def test_ngrams(generated):
    text = generated("zipf")
    counts = Counter(pair for line in lines(text) for pair in pairwise(line.split()))
    ranked = sorted(counts, key=lambda pair: (-counts[pair], pair))
    assert script("ngrams", text) == tsv((*pair, counts[pair]) for pair in ranked[:20])


@both_ways
def test_traffic(run, generated):
    sizes = defaultdict(list)
    for line in lines(generated("log")):
        *_, page, _protocol, _status, size = line.split()
        sizes[page].append(int(size))
    expected = tsv((page, len(sizes[page]), sum(sizes[page])) for page in sorted(sizes))
    assert run("traffic", generated("log")) == expected


@both_ways
def test_inverted_index(run, generated):
    index = defaultdict(list)
    for document in map(json.loads, lines(generated("documents"))):
        for word in set(document["text"].split()):
            index[word].append(document["id"])
    rows = (line.split("\t") for line in run("inverted_index", generated("documents")))
    assert [(word, json.loads(ids)) for word, ids in rows] == sorted(index.items())


@both_ways
def test_sessions(run, generated):
    sessions = []
    for user, time in sorted((user, int(time)) for user, time, _ in fields(generated("events"))):
        if not sessions or sessions[-1][0] != user or time - sessions[-1][1][-1] > 1800:
            sessions.append((user, []))
        sessions[-1][1].append(time)
    expected = tsv((user, times[0], times[-1], len(times)) for user, times in sessions)
    assert run("sessions", generated("events")) == expected


def test_join(generated):
    users, orders = generated("users", "4K"), generated("orders")
    names = {user: name for user, name, _ in fields(users)}
    by_user = sorted(fields(orders), key=lambda order: int(order[1]))
    expected = tsv((names[user], order, *rest) for order, user, *rest in by_user if user in names)
    assert 0 < len(expected) < len(by_user)
    assert script("join", users, orders) == expected


@both_ways
def test_dedup(run, generated):
    first = {}
    for document in map(json.loads, lines(generated("documents"))):
        first.setdefault(document["text"], document)
    kept = map(json.loads, run("dedup", generated("documents")))
    assert sorted(kept, key=lambda document: document["id"]) == list(first.values())


def write_texts(path, texts):
    documents = [{"id": number, "text": text} for number, text in enumerate(texts)]
    path.write_text("".join(f"{json.dumps(document)}\n" for document in documents))
    return documents


def read_parts(folder):
    packed = b"".join(part.read_bytes() for part in sorted(folder.glob("part-*.jsonl.zst")))
    return [json.loads(line) for line in zstd.decompress(packed).splitlines()]


def random_words(rng, count):
    return [f"w{rng.randrange(10_000)}" for _ in range(count)]


def test_filter_and_split(tmp_path):
    rng, source, output = random.Random(1), tmp_path / "in.jsonl", tmp_path / "out.jsonl.zst"
    prose = [" ".join(random_words(rng, 50)) for _ in range(400)]
    write_texts(source, [*prose, *prose, None, "a " * 49, "a 1 " * 50, "buy this now\n" * 50])
    printed = script("filter_and_split", source, f"{output}/")
    train, validation = (read_parts(output / f"split={name}") for name in ("train", "validation"))
    assert sorted(document["id"] for document in train + validation) == list(range(800))
    assert not {one["text"] for one in train} & {one["text"] for one in validation}
    assert 16 < len(validation) < 80
    dropped = {"mostly numbers or symbols": 1, "repeated lines": 1, "too short": 2}
    counts = [(f"dropped, {fault}", count) for fault, count in dropped.items()]
    assert printed == tsv([*counts, ("train", len(train)), ("validation", len(validation))])
    assert script("filter_and_split", source, f"{output}/") == printed


@pytest.mark.parametrize("most_copies", [0, 3])
def test_near_dedup(most_copies, tmp_path):
    rng, source, output = random.Random(1), tmp_path / "in.jsonl", tmp_path / "out.jsonl.zst"
    group_of = {"": "empty", "?!": "no words", "two words": "short"}
    footer = random_words(rng, 30)  # Some shared text makes no duplicate.
    for group in range(40):
        words = random_words(rng, 300) + footer
        for _ in range(1 + rng.randint(0, most_copies)):
            words[rng.randrange(300)] = "Edited,"
            group_of[" ".join(words)] = group
    documents = write_texts(source, [*group_of, *list(group_of)[:10]])
    assert script("near_dedup", source, f"{output}/") == ["kept 43 documents"]
    kept = read_parts(output)
    assert Counter(group_of[one["text"]] for one in kept) == Counter(set(group_of.values()))
    assert all(one in documents[: len(group_of)] for one in kept)


@both_ways
@pytest.mark.parametrize("kind", ["sort", "events"])  # Events repeat keys, which shows stability.
def test_total_sort(run, kind, generated):
    expected = tsv(sorted(fields(generated(kind)), key=lambda row: row[0]))
    assert run("total_sort", generated(kind)) == expected


@both_ways
def test_server_errors(run, generated):
    expected = [line for line in lines(generated("log")) if int(line.split()[-2]) >= 500]
    assert expected
    assert run("server_errors", generated("log")) == expected


@pytest.mark.parametrize(
    ("interpreter", "names"),
    [(["awk", "-f"], ["words.awk", "sum.awk"]), ([sys.executable], ["words.py", "total.py"])],
    ids=["awk", "python"],
)
def test_streaming_matches_the_pipeline(interpreter, names, generated):
    text = generated("zipf")
    mapper, reducer = (shlex.join([*interpreter, f"{EXAMPLES}/streaming/{name}"]) for name in names)
    piped = subprocess.check_output(
        f"{mapper} | sort -s -t '\t' -k1,1 | {reducer}",
        shell=True,
        input=text.read_text(),
        env=os.environ | {"LC_ALL": "C"},
        text=True,
    )
    streamed = python("-m", "mapreduce", "stream", text, "--mapper", mapper, "--reducer", reducer)
    assert streamed == piped.splitlines() == word_counts(text)


def read_graph(path):
    graph = nx.DiGraph()
    for vertex, *edges in map(str.split, lines(path)):
        graph.add_node(int(vertex))
        graph.add_weighted_edges_from((int(vertex), *map(int, edge.split(":"))) for edge in edges)
    return graph


def write_graph(graph, path):
    with path.open("w") as file:
        for vertex, edges in nx.convert_node_labels_to_integers(graph).adjacency():
            print(
                vertex, *(f"{to}:{edge.get('weight', 1)}" for to, edge in edges.items()), file=file
            )
    return path


REAL_GRAPHS = {
    "miserables": nx.les_miserables_graph,
    "disconnected": lambda: nx.disjoint_union_all(
        [nx.karate_club_graph(), nx.empty_graph(2), nx.florentine_families_graph()]
    ),
}


@pytest.fixture(params=[1, *REAL_GRAPHS])
def graph_file(request, generated, tmp_path):
    if request.param in REAL_GRAPHS:
        return write_graph(REAL_GRAPHS[request.param](), tmp_path / "graph")
    return generated("graph", "20K", seed=request.param)


def vertex_values(name, path):
    return {int(key): float(value) for key, value in map(str.split, script(name, path))}


def test_pagerank(graph_file):
    expected = nx.pagerank(read_graph(graph_file), weight=None, tol=1e-15, max_iter=1000)
    assert vertex_values("pagerank", graph_file) == pytest.approx(expected, abs=1e-9)


def test_components(graph_file):
    components = nx.weakly_connected_components(read_graph(graph_file))
    expected = {vertex: min(component) for component in components for vertex in component}
    assert vertex_values("components", graph_file) == expected


def test_a_graph_file_may_have_comments_blank_lines_and_fractions(tmp_path):
    (path := tmp_path / "graph").write_text("# roads\n0 1:0.5 0:0\n\n1 2:2E+00\n2\n3\n \n")
    assert vertex_values("shortest_paths", path) == {0: 0, 1: 0.5, 2: 2.5, 3: math.inf}
    path.write_text("0 1:1\n1 0:-2\n")
    assert b"0 or more, not -2" in run_python(EXAMPLES / "shortest_paths.py", path).stderr


def test_shortest_paths(graph_file):
    graph = read_graph(graph_file)
    expected = dict.fromkeys(graph, math.inf) | nx.single_source_dijkstra_path_length(graph, 0)
    assert vertex_values("shortest_paths", graph_file) == expected
