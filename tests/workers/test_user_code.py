"""The user's own scripts, modules and notebooks: their code reaches workers, and is never stale."""

import os
from textwrap import dedent

import pytest
from servers import notebook
from support import ROOT, run_python

PRELUDE = """\
import mapreduce as mr

def each(function, items=(0,)):
    return list(mr.run(mr.items(items), lambda item: [function(item)], workers=1))

"""


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(dedent(text))

    return write


@pytest.fixture
def python(tmp_path):
    def python(*arguments, **environment):
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | environment
        done = run_python(*arguments, cwd=tmp_path, env=environment)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        return done.stdout.decode().splitlines()

    return python


@pytest.fixture
def script(write, python):
    def script(text):
        write("script.py", PRELUDE + dedent(text))
        return python("script.py")

    return script


UNGUARDED = (
    PRELUDE
    + """\
import dataclasses

print("began", flush=True)

@dataclasses.dataclass
class Box:
    size: int

def double(number):
    return 2 * number

print(each(double, [1]))
print(list(mr.run(mr.items([Box(3), double]), workers=1))[0])
"""
)


@pytest.mark.parametrize(
    "arguments", [["job.py"], ["-m", "job"], ["-c", UNGUARDED], ["-c", "import job"]], ids=range(4)
)
def test_no_main_guard_is_needed(arguments, write, python):
    write("job.py", UNGUARDED)
    assert python(*arguments) == ["began", "[2]", "Box(size=3)"]


def test_workers_never_import_a_module_that_started_a_job(write, script):
    write("job/steps.py", "def triple(number): return 3 * number")
    write("job/__init__.py", UNGUARDED + "from job.steps import triple\nprint(each(triple, [1]))")
    found = script("import job; print(each(job.double, [4]), each(job.triple, [4]))")
    assert found == ["began", "[2]", "Box(size=3)", "[3]", "[8] [12]"]


def test_a_module_loaded_from_outside_the_path(write, script):
    write("steps.py", "def which(_): return 'beside the script'")
    write("elsewhere/steps.py", "def which(_): return 'elsewhere'")
    assert script("""
        import importlib.util, sys
        spec = importlib.util.spec_from_file_location("steps", "elsewhere/steps.py")
        steps = sys.modules["steps"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(steps)
        print(*each(steps.which))
    """) == ["elsewhere"]


def test_printing_mappers_and_the_programs_exit(script, scratch):
    assert script("kept = mr.run(mr.items('ab'), print, workers=1)") == ["a", "b"]
    assert not [path for path in scratch.rglob("*") if path.is_file()]


def test_prints_stay_out_of_an_output_on_stdout(write, tmp_path):
    write("job.py", PRELUDE + "mr.run(mr.items('a'), lambda c: print('noise') or [c], output='-')")
    done = run_python(tmp_path / "job.py")
    assert (done.stdout, done.stderr) == (b"a\n", b"noise\n")


def test_output_does_not_depend_on_the_hash_seed(write, python):
    write("job.py", PRELUDE + "print(each(lambda words: list(set(words)), ['abcdefghijk']))")
    assert python("job.py", PYTHONHASHSEED="1") == python("job.py", PYTHONHASHSEED="2")


def test_each_job_gets_new_functions_globals_and_classes(script):
    assert script("""
        import os
        class Scale:
            factor = 1
        offset, workers = 0, set()
        def step(number): return number * Scale.factor + offset
        def show():
            [(found, worker)] = each(lambda number: (step(number), os.getpid()), [10])
            workers.add(worker)
            print(found)
        show()
        offset = 1; show()
        Scale.factor = 2; show()
        def step(number): return -number
        show()
        print(len(workers))
    """) == ["10", "11", "21", "-10", "4"]


def test_workers_follow_the_folder_and_the_environment(script):
    assert script("""
        import os
        def place(_): return os.path.basename(os.getcwd()) == "new", os.environ.get("MODE")
        print(*each(place))
        os.environ["MODE"] = "on"; print(*each(place))
        os.mkdir("new"); os.chdir("new"); print(*each(place))
    """) == ["(False, None)", "(False, 'on')", "(True, 'on')"]


def test_a_job_leaves_no_folder_or_environment_to_the_next(script):
    assert script("""
        import os
        def stray(_): os.environ["MODE"] = "on"; os.chdir("/"); return os.getppid()
        def place(_): return os.getcwd(), os.environ.get("MODE"), os.getppid()
        (server,) = each(stray)
        print(each(place) == [(os.getcwd(), None, server)])
    """) == ["True"]


def test_workers_stay_in_a_folder_that_is_renamed(script):
    assert script("""
        import os
        def place(_): return os.path.basename(os.getcwd())
        os.mkdir("new"); os.chdir("new"); each(place)
        os.rename("../new", "../old"); os.mkdir("../new")
        print(*each(place), *each(place))
    """) == ["old old"]


def test_a_helper_modules_data_is_as_the_driver_has_it(write, script):
    write("units.py", "SCALE = 1")
    write(
        "helper.py",
        """
        import dataclasses, enum, functools, threading
        import numpy, units

        @dataclasses.dataclass
        class Config:
            limit: int

        Mode = enum.Enum("Mode", "SLOW FAST")
        LOCK, MISSING, SEEN = threading.Lock(), object(), []
        CURRENT = DEFAULT = {"a": 1}
        CONFIG, MODE, WEIGHTS, STOP = Config(1), Mode.SLOW, numpy.zeros(1), set()

        @functools.cache
        def scale(): return units.SCALE

        def state(_, stop=STOP, missing=MISSING):
            SEEN.append(0)
            assert missing is MISSING and len(SEEN) == 1
            return [scale(), CURRENT, DEFAULT, CONFIG.limit, MODE.name, WEIGHTS.tolist(), stop]
        """,
    )
    assert script("""
        import helper, units
        print(*each(helper.state))
        print(*each(helper.state))
        units.SCALE, helper.CURRENT, helper.MODE = 2, {"a": 1.0}, helper.Mode.FAST
        helper.CONFIG.limit = helper.WEIGHTS[0] = 2
        helper.STOP.add("the")
        print(*each(helper.state))
    """) == [
        *["[1, {'a': 1}, {'a': 1}, 1, 'SLOW', [0.0], set()]"] * 2,
        "[2, {'a': 1.0}, {'a': 1}, 2, 'FAST', [2.0], {'the'}]",
    ]


def test_so_is_the_data_in_its_classes_and_objects(write, script):
    write(
        "helper.py",
        """
        import abc, threading, typing

        class Pair(typing.NamedTuple):
            first: int = 0

        class Rules(abc.ABC):
            limit = 1
            def __init__(self): self.words = set()

        class Lazy:
            def __init__(self): self.is_loaded = False
            def get(self):
                if not self.is_loaded:
                    self.is_loaded, self.lock = True, threading.Lock()
                return self.lock

        RULES, LAZY, CHOSEN = Rules(), Lazy(), None

        def state(_, rules=RULES):
            with LAZY.get():
                return Rules.limit, rules.words, Pair().first, type(CHOSEN).__name__
        """,
    )
    assert script("""
        import helper
        print(*each(helper.state))
        helper.Rules.limit = 2
        helper.RULES.words.add("the")
        helper.LAZY.get()
        helper.CHOSEN = helper.Rules()
        print(*each(helper.state))
    """) == ["(1, set(), 0, 'NoneType')", "(2, {'the'}, 0, 'Rules')"]


def test_patches_and_nested_objects_reach_the_workers(write, script):
    write(
        "helper.py",
        """
        class Part:
            def __init__(self, inner=None): self.inner = inner
            def name(self): return "part"

        A, B = Part(), Part()
        BOTH, OUTER, HANDLERS, LATE = {A, B}, Part(Part(1)), {}, None

        OUTER.inner.parent = OUTER

        def clean(text): return text
        def shout(text): return text.upper()
        def state(text):
            assert BOTH >= {A, B} and (LATE is None or LATE in BOTH) and OUTER.inner.parent is OUTER
            return clean(text), A.name(), OUTER.inner.inner, [h(text) for h in HANDLERS.values()]
        """,
    )
    assert script("""
        import functools, helper
        from unittest import mock
        def show():
            assert each(helper.state, "a") == [helper.state("a")]
            assert each(helper.clean, "a") == [helper.clean("a")]
            print(*helper.state("a"))
        show()
        with mock.patch("helper.clean", lambda text: text * 2):
            show()
        show()
        with mock.patch("helper.clean", helper.shout):
            show()
        old = helper.clean
        helper.clean = functools.wraps(old)(lambda text: old(text) + "!")
        helper.Part.name = staticmethod(lambda: "patched")
        helper.OUTER.inner.inner = 2
        helper.HANDLERS["size"] = functools.partial(lambda text: len(text))
        helper.LATE = helper.Part(3)
        helper.BOTH.add(helper.LATE)
        show()
    """) == ["a part 1 []", "aa part 1 []", "a part 1 []", "A part 1 []", "a! patched 2 [1]"]


def test_so_do_globals_of_modules_imported_inside_functions(write, script):
    write("units.py", "SCALE = 1")
    write("tools/limits.py", "MOST = 1")
    write("tools/steps.py", "def most(_):\n    from . import limits\n    return limits.MOST")
    assert script("""
        import units
        from tools import limits, steps
        def scale(_):
            from units import SCALE
            return SCALE
        for units.SCALE in 2, 3:
            limits.MOST = -units.SCALE
            print(*each(scale), *each(steps.most))
    """) == ["2 -2", "3 -3"]


def test_workers_reload_edited_modules(write, script):
    write("tools/inner.py", "def word(): return 'old'")
    write("helper.py", "from tools import inner\ndef step(_): return inner.word()")
    assert script("""
        import helper, importlib, pathlib
        print(*each(helper.step))
        pathlib.Path("tools/inner.py").write_text("def word(): return 'new'")
        importlib.reload(helper.inner)
        print(*each(helper.step))
    """) == ["old", "new"]


def test_caches_and_setup_last_across_a_workers_tasks(script):
    assert (
        script("""
        import functools, threading

        @functools.cache
        def model():
            print("loaded")
            return threading.Lock()

        @functools.lru_cache(maxsize=None)
        def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        class Table:
            @functools.cached_property
            def size(self): return fibonacci(80)

        def setup():
            global table
            print("set up")
            table = Table()

        def mapper(_):
            with model():
                yield table.size

        for _ in range(2):
            result = mr.run(mr.items(range(8)), mapper, setup=setup, workers=1)
            print(set(result), result.stats["map_tasks"] > 1, flush=True)
    """)
        == ["set up", "loaded", "{23416728348467685} True"] * 2
    )


def test_a_scripts_classes_as_items_values_and_results(script):
    assert script("""
        import dataclasses, enum, functools, typing

        Colour = enum.Enum("Colour", "RED BLUE")

        class Point(typing.NamedTuple):
            x: int
            colour: Colour

        @functools.cache
        def square(x): return x * x

        @dataclasses.dataclass(frozen=True, slots=True)
        class Shape:
            corner: Point
            def area(self): return square(self.corner.x)

        @dataclasses.dataclass
        class Late:
            inner: object

        shapes = [Shape(Point(x, Colour.BLUE)) for x in range(40)]
        items = [*shapes, Late(shapes[3])]
        first = mr.run(mr.items(iter(items)), lambda item: [(0, item)], lambda _, v: v, workers=2)
        print(list(first) == items, list(mr.run(first, workers=2)) == items)
        print(each(lambda item: isinstance(item, Shape), items).count(True))
        print(each(lambda shape: shape.area(), shapes)[-1])
        print(each(lambda x: Point(x, Colour.RED))[0].colour is Colour.RED)
        print(each(dataclasses.asdict, [Late(1)]))
    """) == ["True True", "40", "1521", "True", "[{'inner': 1}]"]


def test_a_series_in_a_modules_global(write, script):
    write("helper.py", "PRICES = None\ndef price(n): return int(PRICES[n])")
    found = script(
        "import helper, pandas; helper.PRICES = pandas.Series([7]); print(each(helper.price))"
    )
    assert found == ["[7]"]


def test_nothing_of_one_job_is_left_for_the_next(write, script):
    write(
        "helper.py",
        """
        import functools, pathlib
        @functools.cache
        def words(): return pathlib.Path("words").read_text()
        """,
    )
    assert script("""
        import decimal, helper, json, pathlib
        def spoil():
            decimal.getcontext().prec = 2
            json.dumps = None
        def state(_): return str(decimal.Decimal(1) / 8), json.dumps(1), helper.words()
        for text in "old", "new":
            pathlib.Path("words").write_text(text)
            helper.words.cache_clear()
            mr.run(mr.items([0]), lambda _: [helper.words()], setup=spoil, workers=1)
            print(*each(state)[0])
    """) == ["0.125 1 old", "0.125 1 new"]


@pytest.mark.parametrize(
    "imported", ["from random import random", "from numpy.random import random_sample as random"]
)
def test_each_worker_draws_its_own_numbers(script, imported):
    assert script(f"""
        {imported}
        drawn = []
        for _ in range(2):
            drawn += mr.run(mr.items(range(2000)), lambda _: [random()], workers=2)
        print(len(set(drawn)))
    """) == ["4000"]


WRITERS = {
    "open(name, 'w')": "open(name).read()",
    "gzip.open(name, 'wt')": "gzip.open(name, 'rt').read()",
    "io.TextIOWrapper(io.BufferedWriter(bz2.open(name, 'wb')))": "bz2.open(name, 'rt').read()",
}


@pytest.mark.parametrize(("writer", "reader"), WRITERS.items())
def test_files_that_workers_leave_open_are_whole_when_the_job_returns(script, writer, reader):
    assert script(f"""
        import atexit, bz2, functools, glob, gzip, io, os
        @functools.cache
        def log():
            name = f"log-{{os.getpid()}}"
            atexit.register(lambda: log().write("end\\n"))
            return {writer}
        mr.run(mr.items(range(1000)), lambda n: print(n, file=log()), workers=2)
        lines = "".join({reader} for name in glob.glob("log-*")).split()
        print(len(set(lines)), lines.count("end"))
    """) == ["1001 2"]


def test_an_archive_that_a_worker_leaves_open_is_finished(script):
    assert script("""
        import functools, zipfile
        archive = functools.cache(lambda: zipfile.ZipFile("all.zip", "w"))
        each(lambda name: archive().writestr(name, "text"), "ab")
        print(*zipfile.ZipFile("all.zip").namelist())
    """) == ["a b"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is full")
def test_a_file_that_cannot_be_flushed_fails_the_job(script, tmp_path):
    (failure,) = script("""
        import functools
        log = functools.cache(lambda: open("/dev/full", "w"))
        try:
            mr.run(mr.items([1]), lambda n: print(n, file=log()), output="out")
        except mr.Error as error:
            print(error)
    """)
    assert "/dev/full" in failure and "No space" in failure
    assert not (tmp_path / "out").exists()


def test_a_workers_threads_finish_or_fail_the_job(script):
    found = script("""
        import os, threading, time
        def start(work): threading.Thread(target=work, name="pump").start()
        def impatient(_):
            import gc
            timers = (one for one in gc.get_objects() if type(one) is threading.Timer)
            next(timers).interval = 0
            start(threading.Event().wait)
        each(lambda _: start(lambda: (time.sleep(0.1), os.mkdir("late"))))
        print(os.path.exists("late"))
        try:
            each(impatient)
        except mr.Error as error:
            print(error)
    """)
    assert found[0] == "True" and "the thread pump still runs" in found[1]


def test_records_keep_the_identity_of_sentinels_and_functions(script):
    assert script("""
        import sqlite3
        GAP, DATABASE = sentinel("GAP"), None
        def named(_): return DATABASE
        first = mr.run(mr.items([0]), lambda _: [(GAP, named)], workers=1)
        print(list(mr.run(first, workers=1)) == [(GAP, named)])
        # What made the records is no part of them.
        plain, DATABASE = mr.run(mr.items([0]), named), sqlite3.connect(":memory:")
        print(list(mr.run(plain, workers=1)))
    """) == ["True", "[]"]


def test_a_worker_that_starts_late_gets_every_class_of_the_items(script):
    assert script("""
        kinds = [type(f"Kind{number}", (), {}) for number in range(6)]
        found = mr.run(mr.items([kind() for kind in kinds]), workers=4, memory="2G")
        print(list(map(type, found)) == kinds)
    """) == ["True"]


def test_an_uncaught_error_is_mostly_the_users_traceback(write, tmp_path):
    write("job.py", PRELUDE + "each(lambda number: 1 / number)")
    report = run_python(tmp_path / "job.py").stderr.decode()
    assert report.count(f'File "{ROOT / "mapreduce"}') <= 2
    assert report.endswith("ZeroDivisionError: division by zero\n")


def test_a_jupyter_kernel(tmp_path):
    with notebook(tmp_path) as cell:
        cell(PRELUDE + "def step(number): return number + 1")
        assert cell("each(step)")["data"]["text/plain"] == "[1]"
        cell("def step(number):\n    return 1 / number")
        assert "return 1 / number" in cell("each(step)")["evalue"]
        assert "<code>x</code>" in cell("mr.run(mr.items('x'), workers=1)")["data"]["text/html"]
