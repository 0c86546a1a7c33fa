"""A job's code and values, pickled once by the driver and loaded once by each worker."""

import io
import pickle
import sys
from itertools import chain
from typing import Any, NamedTuple
lazy import decimal
lazy import linecache

from mapreduce.callbacks.user_errors import raise_at
from mapreduce.errors import UsageError, UserCodeError, pickle_subject
from mapreduce.workers.shipping.codec import dumps_for
from mapreduce.workers.shipping.tokens import TokenTable
lazy from mapreduce.workers.shipping import generators, modules, rebuild
lazy from mapreduce.workers.shipping.pickler import JobPickler


class SerializedJob(NamedTuple):
    """A job as it is sent to each worker."""

    pickled: bytes
    has_user_code: bool


class JobSerializer:
    """Pickles a job in the driver, and fails at once if a value cannot be copied."""

    def __init__(self, runner: object, table: TokenTable, has_user_code: bool) -> None:
        self._table, self._late, self._uncopied = table, list[bytes](), dict[str, str]()
        if has_user_code:
            self._pickler, self._file = self._pickle_afresh(runner, _interpreter_settings())
            self.job = SerializedJob(self._take_pickled(), True)
        else:  # spares both sides the import of cloudpickle
            self._sent = 0
            self.job = SerializedJob(pickle.dumps(runner), False)

    def late_definitions(self) -> list[bytes]:
        """Return the classes that the user's items have brought in since, to go with a task."""
        if len(self._table.tokens) > self._sent:
            self._pickle_afresh()  # finds what fails, which would spoil the lasting pickler
            self._dump(self._pickler)  # refers to what it has sent, so no value is there twice
            self._late.append(self._take_pickled())
        return self._late

    def _take_pickled(self) -> bytes:
        pickled, self._sent = self._file.getvalue(), len(self._table.tokens)
        self._file.seek(0)
        self._file.truncate()
        return pickled

    def _pickle_afresh(self, *roots: object) -> tuple[Any, io.BytesIO]:
        """Pickle again and again, each time without one more optional value that has failed."""
        known = dict(self._table.tokens)
        while True:
            pickler = self._new_pickler(file := io.BytesIO())
            try:
                self._dump(pickler, *roots)
                return pickler, file
            except Exception as error:
                trail = pickler.open_bindings[-1].trail() if pickler.open_bindings else []
                refusal = _explain(trail, error)
                optional = [binding.label for binding in trail if binding.is_optional]
                if not optional:
                    raise UsageError(refusal) from error
                self._uncopied[optional[-1]], self._table.tokens = refusal, dict(known)

    def _new_pickler(self, file: io.BytesIO) -> Any:
        return JobPickler(file, self._table)

    def _dump(self, pickler: Any, *roots: object) -> None:
        pickler.uncopied = self._uncopied
        pickler.dump(roots)
        sent: list[Any] = []
        while sent != (definitions := self._definitions(pickler)):  # those may lead to more
            pickler.dump(sent := definitions)
        self._dump_manifest(pickler)

    def _dump_manifest(self, pickler: Any) -> None:
        own = modules.own_names()
        sources = {name: source for name, source in pickler.reach.sources.items() if source}
        tokens = list(self._table.tokens.items())
        pickler.dump(_Manifest(tokens, own, sources, dict(pickler.cells), pickler.generators[:]))
        pickler.generators.clear()

    def _definitions(self, pickler: Any) -> list[Any]:
        known = list(self._table.tokens)
        if "__subclasses__" not in pickler.reach.attributes:
            return known
        bases = (one for one in known if isinstance(one, type))
        return [*known, *chain.from_iterable(map(type.__subclasses__, bases))]


class _Manifest(NamedTuple):
    """What a worker must install once the job has loaded. It ends a series of pickles."""

    tokens: list[tuple[object, str]]
    own_modules: list[str]
    sources: dict[str, Any]
    notebook_cells: dict[str, Any]
    generators: list[tuple[str, object]]


class JobLoader:
    """Unpickles a job in a worker, and runs its tasks."""

    def __init__(self, job: SerializedJob) -> None:
        self._table, self._late_count = TokenTable(may_grow=False), 0
        self._file, self._has_user_code = io.BytesIO(), job.has_user_code
        self._unpickler = pickle.Unpickler(self._file)
        if job.has_user_code:
            self._finder = modules.OwnModuleFinder()
            sys.meta_path.insert(0, self._finder)
            self._runner, settings = self._load(job.pickled)
            _apply(*settings)
        else:
            self._runner = pickle.loads(job.pickled)

    def run(self, task: object, late_definitions: list[bytes], link: object) -> Any:
        for pickled in late_definitions[self._late_count :]:
            self._load(pickled)
            self._late_count += 1
        try:
            result = self._runner(task, link, self._table)
        except UserCodeError as error:
            pickle_subject(error, dumps_for(self._table))
            raise
        if self._has_user_code:
            generators.check_all()
        return result

    def _load(self, pickled: bytes) -> Any:
        self._file.__init__(pickled)  # type: ignore[misc]
        try:
            roots = self._unpickler.load()
            while not isinstance(manifest := self._unpickler.load(), _Manifest):
                pass
        except BaseException as error:
            raise_at(error, f"a worker's copy of {(rebuild.loading or ['the job'])[-1]}")
        self._file.__init__()  # type: ignore[misc]
        self._install(manifest)
        return roots

    def _install(self, manifest: _Manifest) -> None:
        self._finder.sources, self._finder.in_driver = manifest.sources, manifest.own_modules
        if manifest.notebook_cells:
            linecache.cache.update(manifest.notebook_cells)
        for definition, token in manifest.tokens:
            self._table.add(definition, token)
        for label, generator in manifest.generators:
            generators.watch(label, generator)


def _explain(trail: list[Any], error: Exception) -> str:
    labels = [binding.label for binding in trail if not binding.name.startswith("__")]
    labels = labels or [binding.label for binding in trail] or ["the job's function"]
    through = f"\nthe job reaches it through {', '.join(labels[-4:-1])}" if labels[1:] else ""
    return (
        f"{labels[-1]} cannot be pickled for the workers: {error}{through}\n"
        "make it in a setup function or in a helper under functools.cache, and not in the driver"
    )


def _interpreter_settings() -> tuple[object, ...]:
    context = decimal.getcontext() if "decimal" in sys.modules else None
    return sys.argv, sys.getrecursionlimit(), sys.get_int_max_str_digits(), context


def _apply(arguments: list[str], recursion_limit: int, digits: int, context: Any) -> None:
    sys.argv = arguments
    sys.setrecursionlimit(recursion_limit)
    sys.set_int_max_str_digits(digits)
    if context is not None:
        decimal.setcontext(context)
