"""Does to a checkpoint what a power cut may: it spoils all that has not been synced."""

import json
from contextlib import suppress
from pathlib import Path
from random import Random

from mapreduce.storage import LOCAL

STARTUP = Path(__file__).parent / "startup"  # on PYTHONPATH, it makes a job take the notes


class Disk:
    """Knows which contents and which names under `checkpoint` would outlast a power cut."""

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint, self._notes = checkpoint, checkpoint.with_name("synced.jsonl")
        self._contents: set[Path] = set()
        self._names: set[Path] = set()
        self._notes.touch()

    def syncs(self) -> int:
        return self._notes.read_bytes().count(b"\n")

    def cut_power(self, random: Random) -> set[Path]:
        """Return the files that were safe. Of the others, some may be whole by luck."""
        self._read_notes()
        safe = set()
        for path in [self._checkpoint, *sorted(self._checkpoint.rglob("*"))]:
            if path not in self._names and random.random() < 0.5:
                LOCAL.delete(str(path))
            elif path.is_file() and path not in self._contents:
                spoil(path, random)
            elif self._names >= {path, path.parent, self._checkpoint}:
                safe.add(path)
        left = {self._checkpoint, *self._checkpoint.rglob("*")}
        self._contents, self._names = set(left), set(left)
        return safe & left

    def _read_notes(self) -> None:
        for line in self._notes.read_bytes().splitlines():
            with suppress(ValueError):  # a line that a kill cut short
                path, names = json.loads(line)
                self._contents.add(Path(path))
                self._names.update(Path(path, name) for name in names)
        self._notes.write_bytes(b"")


def spoil(file: Path, random: Random) -> None:
    data = file.read_bytes()
    start, end = sorted(random.randint(0, len(data)) for _ in range(2))
    holed = data[:start] + bytes(end - start) + data[end:]
    file.write_bytes(random.choice([b"", data[:start], bytes(len(data)), holed, data]))
