"""Functions that must mean in a worker what they mean here, or be refused by name.

This text is run as a script, a job file, a notebook's cell and an imported module.
"""

import abc
import collections
import contextlib
import contextvars
import ctypes
import dataclasses
import decimal
import enum
import functools
import itertools
import pickle
import queue
import random
import sys
import threading
import typing
import weakref
import xml.dom.minidom
from datetime import datetime
from os import environ
from zoneinfo import ZoneInfo
lazy import colorsys
lazy import wsgiref.headers
lazy import wsgiref.util
lazy from fractions import Fraction

import msgspec
import numpy
import settings

import mapreduce as mr

if typing.TYPE_CHECKING:
    from nowhere import Unknown

SAME, REFUSED = [], {}


def same(function):
    SAME.append(function)
    return function


def refused(*words):
    return lambda function: REFUSED.setdefault(function, words) and function


settings.CONFIG.update(n=3, tz=ZoneInfo("UTC"))
settings.FROZEN, settings.SPAN = frozendict(a=1), range(2, 9)
settings.HOLDER, settings.STOP, settings.Holder.limit = settings.Holder(5), {"new"}, 7
decimal.getcontext().rounding = decimal.ROUND_HALF_UP
sys.setrecursionlimit(5000)
sys.set_int_max_str_digits(9000)


@same
def changed_globals(n):
    holder = settings.HOLDER
    return settings.CONFIG, settings.FROZEN, settings.SPAN[n], holder.size, holder.log.name


@same
def made_at_import(n):
    with settings.LOCK:
        return settings.RUN, settings.LAYOUT.pack(n), settings.scale(), settings.Holder.limit


@same
def old_default(n):
    return settings.stop_words(), settings.STOP


@same
def computed_names(n):
    return (
        getattr(settings, "dou" + "ble")(n),
        hasattr(settings, "SP" + "AN"),
        hasattr(settings, "x"),
    )


@same
def computed_globals(n):
    return globals().get("TAB" + "LE"), eval("TABLE[n]")


@same
def imports_inside(n):
    import settings as again
    from settings import CONFIG

    return again is settings, CONFIG is again.CONFIG, CONFIG["n"]


@same
def imports_what_the_driver_has_not(n):
    import unimported

    return unimported.scaled(n)


@same
def interpreter_settings(n):
    rounded = decimal.Decimal("2.665").quantize(decimal.Decimal("0.01"))
    return rounded, sys.getrecursionlimit(), len(str(10**8000))


@same
def lazy_imports(n):
    headers = wsgiref.headers.Headers([("a", "b")])
    return (
        colorsys.rgb_to_hsv(n, 1, 1),
        Fraction(n, 3),
        headers["a"],
        wsgiref.util.is_hop_by_hop("te"),
    )


@same
def submodules(n):
    return xml.dom.minidom.parseString(f"<a>{n}</a>").toxml()


type Pair[T] = tuple[T, T]
type Tree[T] = T | list[Tree[T]]
type Absent = Unknown
Id = typing.NewType("Id", int)
MISSING, NOTHING = sentinel("MISSING"), object()


@same
def annotations[T: Unknown](n: T, pair: Pair[int] = (1, 2), other: Unknown | Absent = None) -> Id:
    tree = Tree.__value__
    return Id(n), pair, Pair.__value__, tree.__args__[0] is Tree.__type_params__[0]


@same
def markers(n, missing=MISSING, nothing=NOTHING, unset=dataclasses.MISSING):
    return missing is MISSING, nothing is NOTHING, unset is dataclasses.MISSING


@dataclasses.dataclass(slots=True)
class Node:
    size: int
    next: Node | None = None
    tags: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True, slots=True, order=True)
class Point:
    x: int

    def __hash__(self):
        return self.x * TABLE[1]

    def is_known(self):
        return self in POINTS


TABLE = [5, 6, 7, 8]
POINTS = {Point(1), Point(2)}


@same
def slotted(n):
    node = Node(n, Node(0))
    hints = typing.get_type_hints(Node)
    return dataclasses.asdict(node), hasattr(node, "__dict__"), hints["next"] == Node | None


@same
def hashed_by_own_code(n):
    return (
        Point(n).is_known(),
        Point(n) < Point(2),
        pickle.loads(pickle.dumps(Point(n))) == Point(n),
    )


class Address(msgspec.Struct, frozen=True):
    city: str = "Delft"


class User(msgspec.Struct, rename="camel", tag=True, omit_defaults=True):
    first_name: str
    friend: User | None = None
    address: "Address | None" = None  # noqa: UP037
    tags: list[str] = []

    def __post_init__(self):
        self.first_name = self.first_name.title()


class Admin(User, kw_only=True):
    since: datetime | None = None


@same
def structs(n):
    text = b'{"type": "User", "firstName": "ann", "friend": {"firstName": "b"}, "address": {}}'
    user = msgspec.json.decode(text, type=User)
    return repr(user), msgspec.json.encode(Admin("c", since=datetime(2000, 1, n + 1)))


class Planet(enum.Enum):
    EARTH = (6, 7)
    TERRA = EARTH

    def __init__(self, mass, radius):
        self.density = mass / radius


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Word(enum.StrEnum):
    name = enum.auto()


WEIGHTS = {Planet.EARTH: 1, Access.READ | Access.WRITE: 2}


@same
def enums(n):
    both = WEIGHTS[Access(3)], WEIGHTS[Planet((6, 7))], Planet.TERRA is Planet.EARTH
    return both, repr(Access(n)), Planet["EARTH"].density, list(map(str, Word))


class Row(typing.NamedTuple):
    key: str
    count: int = 1


class Options(typing.TypedDict, total=False):
    size: int


@typing.runtime_checkable
class Sized(typing.Protocol):
    def size(self) -> int: ...


class Box[T]:
    def __init__(self, item: T):
        self.item = item

    def size(self):
        return 1


Span = collections.namedtuple("Span", "low high", defaults=[9])


@same
def typed_records(n):
    box = Box[int](n)
    return (
        repr(Row("a")._replace(count=n)),
        Options(size=n),
        isinstance(box, Sized),
        Span(n)._asdict(),
    )


class Plugin(abc.ABC):
    registry: typing.ClassVar = []

    def __init_subclass__(cls, *, label):
        Plugin.registry.append(label)

    @abc.abstractmethod
    def apply(self, n): ...

    @property
    def name(self):
        return type(self).__name__


class Negate(Plugin, label="negate"):
    def apply(self, n):
        return -n, super().name


class Unnamed(Plugin, label="unnamed"):
    pass


Plugin.register(Box)


@same
def hooks_run_once(n):
    with contextlib.suppress(TypeError):
        return Plugin()
    return Plugin.registry, Negate().apply(n), issubclass(Box, Plugin)


@same
def subclasses(n):
    return sorted(kind.__name__ for kind in Plugin.__subclasses__())


class Counted(type):
    made = 0

    def __new__(cls, *arguments):
        cls.made += 1
        return super().__new__(cls, *arguments)


class Single(metaclass=Counted):
    pass


@same
def metaclasses(n):
    return Single.made, type(Single) is Counted


def _counter():
    total = 0

    def put(number):
        nonlocal total
        total = number

    return put, lambda: total


put, get = _counter()


@same
def shared_cells(n):
    put(n)
    return get()


@functools.singledispatch
def describe(thing):
    return "other"


@describe.register
def _(thing: int):
    return "int"


@contextlib.contextmanager
def scaled():
    yield TABLE[0]


@same
def library_wrappers(n):
    with scaled() as scale:
        return describe(n), describe("a"), scale, functools.partial(settings.double, n)()


LOCAL, MODE, WAITING = threading.local(), contextvars.ContextVar("mode", default=0), queue.Queue()
LOCAL.size, WEAK = 4, weakref.WeakValueDictionary(holder=settings.HOLDER)
WAITING.put(1)
ARRAY = numpy.arange(4.0)
ALIASES = collections.defaultdict(lambda: "none", table=TABLE)


@same
def containers(n):
    found = LOCAL.size, MODE.get(), WAITING.qsize(), WEAK["holder"].size, float(ARRAY[n])
    return found, ALIASES["table"] is TABLE, ALIASES.default_factory()


@same
def the_processes_own_objects(n):
    import os

    return environ is os.environ


class RowError(OSError):
    __slots__ = ("row",)

    def __init__(self, row, reason="bad"):
        super().__init__(f"{reason} row {row}")
        self.row = self.errno = row


class Tally(collections.Counter):
    pass


class Index(collections.defaultdict):
    def __init__(self):
        super().__init__(list)
        self.title = "index"


class Proxy:
    __slots__ = ("fields",)

    def __init__(self, **fields):
        self.fields = fields

    def __getattr__(self, name):
        return self.fields[name]

    def plus(self, n):
        return self.size + n

    successor = functools.partialmethod(plus, 1)


class Singleton:
    instance, calls = None, 0

    def __new__(cls):
        cls.calls += 1
        cls.instance = cls.instance or super().__new__(cls)
        return cls.instance


FAILURE, TALLY, INDEX, PROXY = RowError(1), Tally("aab"), Index(), Proxy(size=2)
TALLY.source, Singleton().size = "letters", 3


@same
def instances_are_not_constructed_again(n):
    held = FAILURE, FAILURE.row, FAILURE.errno, TALLY, TALLY.source, INDEX[0], INDEX.title
    return held, PROXY.successor(), Singleton.calls, Singleton.instance.size


@functools.lru_cache
def tagged(n):
    return n * tagged.factor


tagged.factor, THRESHOLD = 5, 1


@same
def attributes_of_a_cached_function(n):
    return tagged(n)


class Frame:
    def query(self, text):  # as pandas does, without the time of its import
        return sys._getframe(1).f_globals[text.partition("@")[2]]


@same
def names_in_a_query(n):
    return Frame().query("size > @THRESHOLD")


RESEEDED, LEGACY, SYSTEM = random.Random(), numpy.random.RandomState(), random.SystemRandom()
UNUSED = numpy.random.default_rng(1)


@same
def generators_that_are_seeded_or_unused(n):
    RESEEDED.seed(n)
    LEGACY.seed(n)
    return RESEEDED.random(), LEGACY.rand(), SYSTEM.random() < 1, UNUSED.bit_generator.state


COPIED, NUMPY, OLD_NUMPY = random.Random(0), numpy.random.default_rng(), numpy.random.RandomState(0)
draw = random.Random(0).random
refused("COPIED", "mr.random")(lambda n: COPIED.choice("ab"))
refused("NUMPY", "mr.random")(lambda n: NUMPY.random())
refused("OLD_NUMPY", "mr.random")(lambda n: OLD_NUMPY.rand())
refused("draw", "mr.random")(lambda n: draw())

SOURCE, NUMBERS, SQUARES = open(settings.__file__), itertools.count(), (n * n for n in TABLE)  # noqa: SIM115
refused("settings.DATABASE", "setup")(lambda n: settings.DATABASE.execute("select 1"))
refused("settings.DATABASE")(lambda n: getattr(settings, "DATA" + "BASE").execute("select 1"))
refused("SOURCE", "open file")(lambda n: SOURCE.readline())
refused("NUMBERS")(lambda n: next(NUMBERS))
refused("SQUARES")(lambda n: next(SQUARES))
refused("settings", "import settings")(lambda n: __import__("sett" + "ings").CONFIG)


class Packed(ctypes.Structure):
    _fields_ = (("size", ctypes.c_int),)


class Fragile:
    def __reduce__(self):
        return int, ("not a number",)


def _holding(fragile):
    return lambda n: fragile


refused("Packed")(lambda n: Packed(n).size)
refused("fragile", "ValueError")(_holding(Fragile()))


def in_workers(function, **options):
    try:
        return list(mr.run(mr.items(range(4)), lambda n: [repr(function(n))], **options))
    except mr.Error as error:
        return str(error)


def differences(**options):
    """Return each case that does not do as it should, with what it gave."""
    found = {function: in_workers(function, **options) for function in [*SAME, *REFUSED]}
    wrong = [one for one in SAME if found[one] != [repr(one(n)) for n in range(4)]]
    for one, words in REFUSED.items():
        if not (isinstance(found[one], str) and all(word in found[one] for word in words)):
            wrong.append(one)
    return {REFUSED.get(one, one.__name__): found[one] for one in wrong}
