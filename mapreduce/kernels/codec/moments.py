"""The encoding of the values of `datetime`: a tag, then fields of fixed sizes.

date       year `u16`, month, day
timedelta  days, seconds, microseconds, each an `int32_t`
time       hour, minute, second, fold, microsecond `u32`
datetime   a date's fields, then a time's
"""

import cython
from cython import cast, cfunc, inline
from cython.cimports.cpython import datetime as api
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.mapreduce.kernels.c_types import Ptr, Size, u8
from cython.cimports.mapreduce.kernels.codec.moments import DATE, DATETIME, TIME, TIMEDELTA
from cython.cimports.mapreduce.kernels.memory import Buffer

api.import_datetime()


def moment_tag(value: object) -> u8:
    """Return 0 for any other type, a subclass included."""
    if type(value) is api.datetime:
        return DATETIME
    if type(value) is api.date:
        return DATE
    if type(value) is api.time:
        return TIME
    return TIMEDELTA if type(value) is api.timedelta else 0


def moment_size(tag: u8) -> Size:
    return 5 if tag == DATE else 9 if tag == TIME else 13


@cfunc
@inline
@cython.exceptval(check=False)
def _put(at: Ptr, number: int32_t) -> cython.void:
    memcpy(at, cython.address(number), 4)


@cfunc
@inline
@cython.exceptval(check=False)
def _get(at: Ptr) -> int32_t:
    number: int32_t = 0
    memcpy(cython.address(number), at, 4)
    return number


def write_moment(out: Buffer, tag: u8, value: object) -> object:
    """Write all of `value` but its time zone, and return that."""
    at: Ptr = out.extend(moment_size(tag))
    at[0] = tag
    if tag == TIMEDELTA:
        _put(at + 1, api.timedelta_days(value))
        _put(at + 5, api.timedelta_seconds(value))
        _put(at + 9, api.timedelta_microseconds(value))
        return None
    if tag == TIME:
        at[1], at[2], at[3] = api.time_hour(value), api.time_minute(value), api.time_second(value)
        at[4] = api.time_fold(value)
        _put(at + 5, api.time_microsecond(value))
        return cast(api.time, value).tzinfo
    _put(at + 1, api.date_year(value) | api.date_month(value) << 16 | api.date_day(value) << 24)
    if tag == DATE:
        return None
    at[5], at[6] = api.datetime_hour(value), api.datetime_minute(value)
    at[7], at[8] = api.datetime_second(value), api.datetime_fold(value)
    _put(at + 9, api.datetime_microsecond(value))
    return cast(api.datetime, value).tzinfo


def read_moment(at: Ptr, zone: object) -> object:
    if at[0] == TIMEDELTA:
        return api.timedelta_new(_get(at + 1), _get(at + 5), _get(at + 9))
    if at[0] == TIME:
        return api.time_new(at[1], at[2], at[3], _get(at + 5), zone, at[4])
    year: cython.int = at[1] | at[2] << 8
    if at[0] == DATE:
        return api.date_new(year, at[3], at[4])
    return api.datetime_new(year, at[3], at[4], at[5], at[6], at[7], _get(at + 9), zone, at[8])
