"""Where `mr` and `python -m mapreduce` begin."""

import gc
from typing import NoReturn


def start() -> NoReturn:
    gc.disable()  # imports make many objects and no garbage; a job turns it on again
    from mapreduce.cli.main import main

    main()


if __name__ == "__main__":
    start()
