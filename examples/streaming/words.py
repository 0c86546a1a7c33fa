"""Mapper: each word, with a count of one.

mr stream text.txt --mapper 'python words.py' --reducer 'python total.py'
"""

import sys

for line in sys.stdin.buffer:
    sys.stdout.buffer.writelines(word + b"\t1\n" for word in line.split())
