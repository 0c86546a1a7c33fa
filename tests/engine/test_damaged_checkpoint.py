"""Whichever one file of a checkpoint is damaged, the job's result is a fresh run's."""

import shutil
from pathlib import Path

import pytest
from support import tiny_buffers

import mapreduce as mr


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: bytes(len(data))])
def test_a_file_that_a_snapshot_and_a_task_share(tmp_path, monkeypatch, damage):
    def run():
        with tiny_buffers(saving=(9, 9), fan_in=128, working=1 << 20):
            return list(mr.run("in", str.split, checkpoint="ck", workers=0, output="out"))

    monkeypatch.chdir(tmp_path)
    Path("in").write_text("a b a\n")
    run()
    shutil.copytree("ck", "whole")
    for file in sorted(Path("ck").glob("*/*")):
        shutil.rmtree("ck")
        shutil.copytree("whole", "ck")
        file.write_bytes(damage(file.read_bytes()))
        assert run() == ["a", "b", "a"]
        assert Path("out").read_text() == "a\nb\na\n"
