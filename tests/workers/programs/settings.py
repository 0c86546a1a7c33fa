"""A user's module, whose globals `cases` changes after the import."""

import functools
import logging
import sqlite3
import struct
import threading
import uuid

CONFIG = {"n": 1}
FROZEN = SPAN = SERIES = HOLDER = None
RUN = uuid.uuid4()
STOP = {"old"}
LOCK = threading.Lock()
LAYOUT = struct.Struct("<H")
DATABASE = sqlite3.connect(":memory:")


class Holder:
    limit = 1

    def __init__(self, size):
        self.size, self.log = size, logging.getLogger("holder")


def stop_words(stop=STOP):
    return stop


def double(number):
    return 2 * number


@functools.cache
def scale():
    return CONFIG["n"]
