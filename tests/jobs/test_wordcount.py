"""Word count and its options, against their definitions."""

import gzip
import json
import os
import random
import shutil
import unicodedata
from collections import Counter

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from support import as_tsv, count_words, ranked, run_mr, run_python, tiny_buffers

import mapreduce as mr
from mapreduce.jobs.wordcount.normalize import Normalizer
from mapreduce.jobs.wordcount.patterns import analyse
from mapreduce.kernels.text import tokenise
from mapreduce.kernels.text.edges import EdgeFinder

PIECES = [
    *"aAbB'-.1_\0\x7f",
    *[
        " ",
        " ",
        " ",
        "\t",
        "\n",
        "\n",
        "\r\n",
        "\r",
        "\x0b",
        "\x1c",
        "\x85",
        "\xa0",
        "\u2000",
        "\u3000",
    ],
    *["é", "e\u0301", "\u0301", "É", "ΟΔΟΣ", "İ", "\u212a", "中文", "😀", "\u1100\u1161", "हिन्दी"],
    *[
        "the",
        "The",
        "fourteen-bytes",
        "exactly-15-byte",
        "sixteen-bytes-ok",
        "long" * 20,
        "x" * 300,
    ],
]
texts = st.lists(st.sampled_from(PIECES), max_size=120).map("".join)
ONE_CLASS = [r"\w+", r"\p{L}+", r"[\p{L}\p{M}\p{N}]+", r"[a-z']+", r"a+"]
WITHIN_WORDS = [r"\w+(?:'\w+)?", r"(a|b)\w*", r"\b\w{2,}\b", r"\w*", r"\w"]
BY_LINE = [r"^\w+", r"\w+ \w+", r"[^a]+", r"\S+", r".", r"\w+$", r"(?<= )\w+", r"(?i)THE"]
PATTERNS = ONE_CLASS + WITHIN_WORDS + BY_LINE


def oracle(text, lower=False, normalize=True, pattern=None, ngrams=1, stopwords=(), lines=False):
    def normalized(text):
        text = text.lower() if lower else text
        return unicodedata.normalize("NFC", text) if normalize else text

    counts, dropped = Counter(), {"", *map(normalized, stopwords)}
    for line in map(normalized, regex.split(r"\r\n|\r|\n", text)):
        found = [m[0] for m in regex.finditer(pattern, line)] if pattern else line.split()
        words = [word for word in ([line] if lines else found) if word not in dropped]
        counts.update(" ".join(words[i : i + ngrams]) for i in range(len(words) - ngrams + 1))
    return ranked(counts)


@pytest.fixture
def write(tmp_path):
    def write(content, name="text.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def zipf_text(words, vocabulary, seed=0):
    draw = random.Random(seed)
    ranks = (int(vocabulary ** draw.random()) for _ in range(words))
    return "".join(f"{'w' * (rank % 23)}{rank}" + draw.choice("     \n") for rank in ranks)


@given(texts, st.integers(1, 80), st.sampled_from([600, 4096, 1 << 20]), st.sampled_from([0, 2]))
def test_counts_equal_the_oracle(write, text, window, working, workers):
    with tiny_buffers(window=window, working=working):
        assert list(mr.wordcount(write(text), workers=workers)) == count_words(text)


@pytest.mark.parametrize("lines", [False, True])
def test_frequent_tokens_that_differ_only_in_size_or_in_odd_bytes(write, lines):
    draw = random.Random(0)
    tokens = ["".join(draw.choices("\0\x0b a", k=draw.randint(1, 17))) for _ in range(3000)]
    text = "\n".join(draw.choices(tokens + ["\x0b", "\0", "a" * 8, "a" * 9] * 100, k=100_000))
    assert list(mr.wordcount(write(text), lines=lines, workers=0)) == oracle(text, lines=lines)


@pytest.mark.parametrize("window", [1, 7, 64])
def test_ngrams_on_lines_longer_than_a_spool(write, window):
    text = "".join(zipf_text(words, 50, words).replace("\n", " ") + "\r\n" for words in range(90))
    packed = write(gzip.compress(text.encode()), "text.gz")
    with tiny_buffers(window=window):
        result = mr.wordcount(packed, ngrams=3, workers=2)
    assert list(result) == oracle(text, ngrams=3)
    assert result.stats["map_tasks"] > 1


def test_a_large_table_is_drained_until_its_keys_come_again(write):
    words = [f"{number:04000}" for number in range(20_000)]  # more than a table holds at first
    path = write("".join(f"{word} {word}\n" for word in words))
    result = mr.wordcount([path] * 5, workers=0, memory="2G", order="key")
    assert list(result) == [(word, 10) for word in words]
    assert 1 < result.stats["shuffle_bytes"] / (4000 * len(words)) < 3


def test_a_table_that_grows_twice(write):
    text = "".join(f"{'w' * (number % 19)}{number} " * 2 for number in range(300_000)) * 2
    assert list(mr.wordcount(write(text), workers=0)) == count_words(text)


@pytest.mark.parametrize("options", [{}, {"ngrams": 2}, {"lines": True}], ids=str)
def test_every_segment_size(write, options):
    text = "a\u3000b😀\r\n\r\nc\u2003\u2003d é\rlong-" + "x" * 20 + " a b\xa0a\n\nend of it"
    path = write("\ufeff" + text)
    for size in range(1, path.stat().st_size + 1):
        for window in (size, 3):
            with tiny_buffers(window=window, piece=size, task=size):
                assert list(mr.wordcount(path, workers=0, **options)) == oracle(text, **options)


@given(
    texts,
    st.fixed_dictionaries(
        {"lower": st.booleans(), "normalize": st.booleans()},
        optional={"stopwords": st.lists(st.sampled_from(["the", "The", "a", "e\u0301", "中文"]))},
    ),
    st.one_of(
        st.just({"lines": True}),
        st.fixed_dictionaries({}, optional={"ngrams": st.integers(2, 4)}),
        *[
            st.fixed_dictionaries(
                {"pattern": st.sampled_from(PATTERNS), "ngrams": st.integers(1, 2)}
            )
        ]
        * 2,
    ),
    st.sampled_from([5, 64, 4096]),
)
def test_options_equal_the_oracle(write, text, options, kind, window):
    with tiny_buffers(window=window, working=window * 1000):
        result = mr.wordcount(write(text), workers=0, **options, **kind)
    assert list(result) == oracle(text, **options, **kind)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("lower", [False, True])
def test_patterns(write, pattern, lower):
    text = "".join(random.Random(1).choices(PIECES, k=3000))
    options = {"pattern": pattern, "lower": lower, "stopwords": ["the"]}
    assert list(mr.wordcount(write(text), workers=0, **options)) == oracle(text, **options)


def test_any_simple_pattern_on_ascii(write):
    """ASCII is matched by `re`, and many lines at once, where that cannot change the answer."""
    draw = random.Random(0)
    atoms = [*"ab .", r"\S", r"\s", r"\w", r"\W", "[^a]", "[a-b ]", "(a|b )", r"\b", "^", "$"]
    atoms += ["(?<=a )", "(?<!b)", "(?= )", r"(?!\S)", r"(?=\s)"]
    for _ in range(150):
        pattern = "".join(draw.choices(atoms, k=draw.randint(0, 2)))
        pattern += draw.choice(atoms[:11]) + draw.choice(["", "+", "*", "?", "{2}", "+?"])
        pattern += draw.choice(["", "", *atoms])
        text = "".join(draw.choices("aab  \n\r" + draw.choice(["", "\x1c", "é"]), k=150))
        options = {"pattern": pattern, "ngrams": draw.choice([1, 1, 2])}
        assert list(mr.wordcount(write(text), workers=0, **options)) == oracle(text, **options)


@pytest.mark.parametrize("finder", dict.fromkeys([EdgeFinder, tokenise.EDGE_FINDER]))
@pytest.mark.parametrize("options", [{}, {"ngrams": 3}, {"lines": True}], ids=str)
def test_each_way_to_find_edges_across_strides(write, monkeypatch, finder, options):
    monkeypatch.setattr(tokenise, "EDGE_FINDER", finder)
    draw = random.Random(0)
    spaces = [" ", " ", "\n", "\t\x1f\x0c", " " * 9 + "\r", " " * 70]
    for window in 90, 700, 20_000:
        sizes = draw.choices([1, 1, 1, 3, 9, 49, 5000], [99, 99, 99, 99, 99, 9, 1], k=3000)
        text = "".join(draw.choice("a!\x08\x0e\x1b") * size + draw.choice(spaces) for size in sizes)
        path = write(text := "a " * 5000 + text)
        with tiny_buffers(
            window=window, working=1 << 22, task=1 << 20, piece=1 << 20, load=1 << 20
        ):
            assert list(mr.wordcount(path, workers=0, **options)) == oracle(text, **options)


def test_a_build_without_the_kernels_for_x86(write, tmp_path):
    built_for_x86 = shutil.ignore_patterns("*_x86.*.so", "*_avx2.*.so")
    shutil.copytree(
        mr.__path__[0], tmp_path / "mapreduce", ignore=built_for_x86, copy_function=os.symlink
    )
    code = """if True:
        import sys, mapreduce as mr
        print(list(mr.wordcount(sys.argv[1])), [name for name in sys.modules if "avx2" in name])"""
    done = run_python("-c", code, write("b a b"), cwd=tmp_path)
    assert done.stdout == b"[('b', 2), ('a', 1)] []\n", done.stderr


def test_patterns_take_the_fastest_path_that_is_sound():
    assert [pattern for pattern in PATTERNS if analyse(pattern).is_one_class] == ONE_CLASS
    assert [pattern for pattern in PATTERNS if not analyse(pattern).is_within_words] == BY_LINE


def test_settled_characters_never_compose():
    normalizer = Normalizer(False, True, None, (), False)
    for character in map(chr, range(0x110000)):
        parts = unicodedata.normalize("NFD", character)
        if len(parts) > 1 and unicodedata.normalize("NFC", character) == character:
            assert not normalizer.leaves_alone(parts[-1])


@given(texts, st.integers(0, 8), st.integers(0, 4), st.sampled_from(["count", "key"]))
def test_top_min_count_and_order(write, text, top, min_count, order):
    frequent = [pair for pair in count_words(text * 2 + text[:40]) if pair[1] >= min_count]
    expected = frequent[:top] if top < 8 else frequent
    options = {"top": top if top < 8 else None, "min_count": min_count, "order": order}
    with tiny_buffers(task=100):
        result = mr.wordcount(write(text * 2 + text[:40]), workers=0, **options)
    assert list(result) == (sorted(expected) if order == "key" else expected)


@pytest.mark.parametrize("working", [20_000, 400_000, 50_000_000])
def test_spills_and_merge_passes(write, tmp_path, working):
    text = zipf_text(150_000, 1_000_000)
    with tiny_buffers(working=working, window=4096, block=512, piece=20_000, task=300_000):
        result = mr.wordcount(write(text), workers=2, output=tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_bytes() == as_tsv(count_words(text))
    assert result.stats["spills"] > (30 if working < 10**6 else 1)
    assert result.stats["input_bytes"] == len(text)


def test_many_distinct_words_through_the_command(write):
    text = zipf_text(300_000, 1000) + " ".join(map(str, range(1_500_000)))
    done = run_mr("wordcount", write(text), "--memory", "128M")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == as_tsv(count_words(text))


@given(st.binary(max_size=200), st.integers(1, 40))
def test_replacing_undecodable_bytes(write, data, window):
    with tiny_buffers(window=window):
        result = mr.wordcount(write(data), errors="replace", workers=0)
    assert list(result) == count_words(data.decode("utf-8-sig", "replace"))


def test_no_word_spans_files_and_one_named_twice_counts_twice(write):
    first, second = write("a b", "1.txt"), write("c", "2.txt")
    assert dict(mr.wordcount([first, second, first])) == {"a": 2, "b": 2, "c": 1}
    assert dict(mr.wordcount([first, second], ngrams=2)) == {"a b": 1}


def test_a_line_may_be_as_long_as_the_file(write):
    text = "ab cd " * 2000
    with tiny_buffers(record=200):
        assert dict(mr.wordcount(write(text), workers=0)) == {"ab": 2000, "cd": 2000}
        assert list(mr.wordcount(write(text), ngrams=3, workers=0)) == oracle(text, ngrams=3)


def test_sources_of_records():
    assert dict(mr.wordcount(mr.items(["a b", None, ["a", 1]]))) == {"a": 2, "b": 1, "1": 1}
    with pytest.raises(mr.Error, match=r"--field.*'text'(?s:.*)record 1"):
        mr.wordcount(mr.items([{"text": "a"}]))


def test_stopwords_from_a_file(write):
    stopwords = write("\ufeffThe\r\nof  and\r\n", "stop.txt")
    result = mr.wordcount(
        write("THE end of days and more"), lower=True, stopwords=stopwords, ngrams=2
    )
    assert dict(result) == {"end days": 1, "days more": 1}


def test_jsonl_output(write, tmp_path):
    text = 'say "hi" \\ \x01 é say'
    expected = [{"word": word, "count": count} for word, count in count_words(text)]
    result = mr.wordcount(write(text), output=tmp_path / "a.jsonl")
    result.save(tmp_path / "b.jsonl")
    result.save(tmp_path / "c.tsv")
    for name in ("a.jsonl", "b.jsonl"):
        assert list(map(json.loads, (tmp_path / name).read_text().splitlines())) == expected
    assert (tmp_path / "c.tsv").read_bytes() == as_tsv(count_words(text))


def test_an_empty_file_gives_empty_output(write, tmp_path):
    assert run_mr("wordcount", write(""), "-o", tmp_path / "out").returncode == 0
    assert (tmp_path / "out").read_bytes() == b""


@pytest.mark.parametrize(
    ("content", "options", "status", "expected"),
    [
        (None, [], 1, ["text.txt", "No such file"]),
        (b"ok\nok\nab\xffc", [], 1, ["text.txt, line 3: byte 8", "--encoding", "--errors replace"]),
        (b"ok\n\xc3", ["--pattern", "."], 1, ["text.txt, line 2"]),
        (b"a\n" + b"x" * 6_000_000, ["-m", "128M"], 1, ["text.txt, line 2", "--memory 256M"]),
        ("a\n\nb" + "\u0301" * 1001, [], 1, ["text.txt, line 3", "--no-normalize"]),
        (b"a", ["--memory", "lots"], 2, ["lots", "512M"]),
        (b"a", ["--pattern", "("], 2, ["not a regular expression"]),
        (b"a", ["--lines", "--ngrams", "2"], 2, ["--lines"]),
    ],
    ids=["missing", "bytes", "pattern", "oversized", "marks", "size", "regex", "conflict"],
)
def test_errors_are_short_and_leave_nothing(
    write, tmp_path, scratch, content, options, status, expected
):
    inputs = [] if content is None else [write(content)]
    done = run_mr("wordcount", tmp_path / "text.txt", "-o", tmp_path / "out.tsv", *options)
    message = done.stderr.decode()
    assert done.returncode == status
    assert all(part in message for part in expected), message
    assert message.count("\n") <= 2
    assert [*tmp_path.iterdir(), *scratch.iterdir()] == inputs


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("errors", ["strict", "replace"])
def test_a_long_token_is_normalised_in_parts_as_it_would_be_whole(monkeypatch, errors, lines):
    monkeypatch.setattr("mapreduce.jobs.wordcount.normalize._MOST_LISTED", 1)
    normalizer, rng = Normalizer(True, True, None, ["A"], lines), random.Random(0)
    normalizer.errors = errors
    letters = [letter.encode() for letter in "AeΣΣ1 \u3000\x85,.'\u0301\u0323İ😀"]
    letters += [b"\xe2\x82"] * (errors == "replace")
    for _ in range(3000):
        token = b"".join(rng.choices(letters, k=8))
        whole = unicodedata.normalize("NFC", token.decode(errors=errors).lower())
        words = [word for word in ([whole] if lines else whole.split()) if word != "a"]
        assert list(normalizer.words_in(token)) == words
        assert list(normalizer.encoded_words_in(token)) == [word.encode() for word in words]


def test_long_runs_of_marks_pass_without_normalizing(write):
    word = "a" + "\u0301" * 5000
    assert dict(mr.wordcount(write(word), normalize=False)) == {word: 1}


@pytest.mark.parametrize("mark", ["\u0301", "\u0f73", "\U0001d165"])
def test_a_run_of_marks_is_refused_from_1001_on(write, mark):
    allowed = "\U00010400" * 1001 + mark * 1000
    assert list(mr.wordcount(write(allowed))) == count_words(allowed)
    with pytest.raises(mr.Error, match="--no-normalize"):
        mr.wordcount(write(mark * 1001))
