"""Timing and reporting for all benchmarks. Each compares us with a peer in the same run."""

import time

from trafolens_services.cli.shared import print_table

__all__ = ["cpu_seconds", "print_table", "process_seconds"]


def process_seconds(pid):
    """Return another process's CPU time from its own clock on Linux; psutil's counts in steps of 10 ms."""
    return time.clock_gettime(~pid << 3 | 2)


def cpu_seconds(work, repeats=5):
    """Return the least CPU time of several calls, over all threads; other load disturbs that least."""
    durations_s = []
    for _ in range(repeats):
        started_s = time.process_time()
        work()
        durations_s.append(time.process_time() - started_s)
    return min(durations_s)
