"""How often each of a model's tokens occurs: a tokenizer that takes lines in batches.

The model is a name on the Hugging Face Hub, or a folder that holds a `tokenizer.json`.

pip install 'tokenizers>=1' huggingface-hub
python -m data_gen zipf --size 10M -o words.txt
python examples/token_counts.py openai-community/gpt2 words.txt
"""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

import mapreduce as mr


def load(model: str) -> tokenizers.CompiledTokenizer:
    if Path(model).is_dir():
        tokenizer = tokenizers.Tokenizer.from_file(Path(model, "tokenizer.json"))
    else:
        tokenizer = tokenizers.Tokenizer.from_pretrained(model)
    tokenizer.padding = tokenizer.truncation = None  # either would change the counts
    return tokenizer.compile()


def main(model: str, *paths: str) -> None:
    tokenizer = load(model)  # each worker gets a copy, once

    def token_ids(lines: list[str]) -> Iterator[Any]:
        encodings = tokenizer.encode_batch(lines, add_special_tokens=False)
        yield np.fromiter(chain.from_iterable(one.ids for one in encodings), np.int64)

    def one_thread() -> None:  # the workers already fill the cores
        tokenizers.set_max_threads(1)

    for token_id, count in mr.count(mr.text(list(paths)).batches(), token_ids, setup=one_thread):
        print(f"{tokenizer.id_to_token(token_id)!r}\t{count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
