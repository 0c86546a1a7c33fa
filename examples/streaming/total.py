"""Reducer or combiner: the sum of each key's values. Equal keys arrive together."""

import sys
from itertools import groupby
from operator import itemgetter

rows = (line.split(b"\t") for line in sys.stdin.buffer)
for key, group in groupby(rows, itemgetter(0)):
    sys.stdout.buffer.write(b"%b\t%d\n" % (key, sum(int(value) for _, value in group)))
