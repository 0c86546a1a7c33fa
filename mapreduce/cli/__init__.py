"""The `mr` command: its options, and all that prints or exits."""

import gc
from typing import NoReturn

lazy from mapreduce.cli.main import main


def start() -> NoReturn:
    """Where `mr` and `python -m mapreduce` begin."""
    gc.disable()  # imports make many objects and no garbage; a job turns it on again
    main()
