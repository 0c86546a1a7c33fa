"""Hugging Face's datasets loads an output folder as it is, offline."""

import json
import os

from support import run_python, tiny_buffers

import mapreduce as mr

LOAD = """
import json, sys, datasets
print(json.dumps([datasets.load_dataset(name, split="train").to_list() for name in sys.argv[1:]]))
"""


def test_datasets_loads_folders(tmp_path):
    rows = [{"id": number, "text": f"é\n{number:03}", "tags": ["a"]} for number in range(200)]
    (source := tmp_path / "rows").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    folders = [tmp_path / f"out.{name}" for name in ("jsonl", "jsonl.zst", "parquet")]
    for folder in folders:
        with tiny_buffers():
            mr.run(mr.jsonl(source), output=f"{folder}/", part_size="4K", workers=0)
        assert len(list(folder.glob("part-*"))) > 1
    offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")}
    done = run_python("-c", LOAD, *folders, env=os.environ | offline)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout) == [rows] * len(folders)
