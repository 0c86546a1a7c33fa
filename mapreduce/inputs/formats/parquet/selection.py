"""Which of a Parquet file's stored columns are read, and the records that they make."""

from collections.abc import Sequence
from typing import Any

lazy import pyarrow
lazy from pyarrow import types

from mapreduce.callbacks.arrow_types import is_list
from mapreduce.errors import Error
from mapreduce.inputs.formats.fields import NoSuchField, first_step


class Selection:
    """A field, some columns, or with neither the whole rows."""

    def __init__(self, schema: Any, field: str | None, columns: Sequence[str] | None) -> None:
        self._field, self._paths = field, {}
        wanted = [field] if field is not None else columns or ()
        leaves = set(() if wanted else range(sum(map(_leaf_count, schema.types))))
        for name in wanted:
            self._paths[name], under = _locate(name, list(schema))
            leaves.update(under)
        if not wanted:
            _check_distinct(schema.names, schema.names)
        self.leaves = sorted(leaves)  # the numbers of the stored columns

    def array(self, batch: Any) -> Any:
        """Return the field as an Arrow array, unless there is none or it lies in a list."""
        if self._field is None:
            return None
        values, rest = _descend(batch, self._paths[self._field])
        return None if rest else values

    def columns(self, batch: Any) -> Any:
        """Return a record batch with a column for each field."""
        if not self._paths:
            return batch
        arrays = []
        for name, path in self._paths.items():
            values, rest = _descend(batch, path)
            if rest:
                raise Error(
                    f"the field {name!r} lies in a list; for .arrow(), name the list itself"
                )
            arrays.append(values)
        return pyarrow.RecordBatch.from_arrays(arrays, names=list(self._paths))

    def records(self, batch: Any) -> list[Any]:
        if not self._paths:
            return list(batch.to_pylist())
        columns = [_values_at(batch, path) for path in self._paths.values()]
        if self._field is not None:
            return columns[0]
        return [dict(zip(self._paths, row, strict=True)) for row in zip(*columns, strict=True)]


def _locate(field: str, members: list[Any]) -> tuple[list[str], range]:
    """Return the names that lead to `field`, and the stored columns that lie under it."""
    path, first = [], 0
    rest: str | None = field
    while rest is not None:
        names = [member.name for member in members]
        try:
            name, rest = first_step(rest, names)
        except NoSuchField as error:
            raise Error(str(error)) from None
        _check_distinct([name], names)
        index = names.index(name)
        first += sum(_leaf_count(member.type) for member in members[:index])
        path.append(name)
        kind = members[index].type
        while is_list(kind):
            kind = kind.value_type
        members = list(kind) if types.is_struct(kind) else []
    return path, range(first, first + _leaf_count(kind))


def _check_distinct(wanted: list[str], names: list[str]) -> None:
    if len(set(names)) < len(names):
        for name in wanted:
            if names.count(name) > 1:
                raise Error(f"the column name {name!r} is repeated")


def _leaf_count(kind: Any) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(at).type) for at in range(kind.num_fields)) or 1


def _descend(batch: Any, path: list[str]) -> tuple[Any, list[str]]:
    """Follow `path` as far as the first list, and return the rest of it too."""
    values, rest = batch[path[0]], path[1:]
    while rest and types.is_struct(values.type):
        values = values.flatten()[values.type.get_field_index(rest.pop(0))]  # keeps its nulls
    return values, rest


def _values_at(batch: Any, path: list[str]) -> list[Any]:
    values, rest = _descend(batch, path)
    listed: list[Any] = values.to_pylist()
    for name in rest:
        listed = _member(listed, name)
    return listed


def _member(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return [_member(item, name) for item in value]
    return None if value is None else value[name]


def as_string(kind: Any) -> Any:
    return pyarrow.large_string() if types.is_binary(kind) or types.is_large_binary(kind) else kind
