"""What a task notes about its keys for the job's report."""

from mapreduce.kernels.records import Stream
lazy from mapreduce.kernels.combine.count_histogram import CountHistogram
lazy from mapreduce.kernels.shuffle.largest_groups import LargestGroups

TOP_KEYS = 20
LONG_KEY = 4096  # twenty of the largest keys would not fit the budget, so longer ones are cut


class ReportSampler:
    """Wraps streams of records to watch them go by. With no report, it leaves them alone."""

    def __init__(self, has_report: bool) -> None:
        self.has_report = has_report
        self.largest_groups: list[LargestGroups] = []
        self.histograms: list[CountHistogram] = []

    def watch_groups(self, records: Stream, has_suffixes: bool = False) -> Stream:
        if not self.has_report:
            return records
        self.largest_groups.append(watched := LargestGroups(records, has_suffixes))
        return watched

    def watch_counts(self, counts: Stream) -> Stream:
        if not self.has_report:
            return counts
        self.histograms.append(watched := CountHistogram(counts, TOP_KEYS, LONG_KEY))
        return watched
