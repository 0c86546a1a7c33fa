"""The codec of a job's values, which pickles those that have no direct encoding."""

import pickle
from collections.abc import Callable

from mapreduce.kernels.codec.values import Codec
from mapreduce.workers.shipping.tokens import TokenTable
lazy from mapreduce.workers.shipping.pickler import dump_value


def codec_for(tokens: TokenTable) -> Codec:
    return Codec(dumps_for(tokens), pickle.loads)


def dumps_for(tokens: TokenTable) -> Callable[[object], bytes]:
    return lambda value: dump_value(value, tokens)
