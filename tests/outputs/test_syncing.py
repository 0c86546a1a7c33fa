import errno
import os

import pytest

from mapreduce.errors import Error
from mapreduce.outputs.copies import run_all
from mapreduce.outputs.folder import FolderTarget
from mapreduce.outputs.parts import Part

PARTS = [Part(f"k={number}/part-00000", [], b"row\n") for number in range(40)]


def test_every_file_and_folder_is_synced_before_the_commit(tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    target = FolderTarget(str(out := tmp_path / "out"), overwrite=False)
    target.write(PARTS, run_all)
    before = set(synced)
    target.publish()
    target.close()
    assert before >= {path.stat().st_ino for path in [out, *out.rglob("*")]}
    assert [(out / part.name).read_bytes() for part in PARTS] == [b"row\n"] * len(PARTS)


def test_a_sync_that_fails_in_a_thread_fails_the_draft(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EIO, "Input/output error")

    target = FolderTarget(str(tmp_path / "out"), overwrite=False)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(Error, match="Input/output error"):
        target.write(PARTS[:16], run_all)
    target.close()
    assert not (tmp_path / "out").exists()
