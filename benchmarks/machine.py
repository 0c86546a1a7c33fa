"""The hardware that the contenders share."""

import os

CORES = os.process_cpu_count() or 1
