"""Only workers import this module, and it must find the driver's values in the one it imports."""

import sqlite3

from settings import CONFIG

DATABASE = sqlite3.connect(":memory:")


def scaled(number):
    return DATABASE.execute("select ? * ?", [number, CONFIG["n"]]).fetchone()[0]
