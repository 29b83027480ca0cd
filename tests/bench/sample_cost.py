"""Compares the CPU cost of one more complete, named sample with perf's DWARF mode.

Each profiler records the same fixed work, 30 frames deep, at a low and at a high rate. The
difference in CPU time over the difference in samples leaves out the work itself and the start-up.
"""

import statistics
import sys
import tempfile

import profilers

LOW_HERTZ = 49
HIGH_HERTZ = 9999
DEPTH = 30
WORK = ["recursion", str(DEPTH), "2000"]


def good_samples(run):
    return sum(
        count for frames, count in run.stacks.items()
        if frames.count("descend") == DEPTH and profilers.reaches_root(frames)
    )


def marginal_microseconds(profiler):
    """One more sample's cost to the profiler and the work, with the interrupts that hit it."""
    with tempfile.TemporaryDirectory() as directory:
        low = profiler(WORK, LOW_HERTZ, directory)
        high = profiler(WORK, HIGH_HERTZ, directory)
    extra = good_samples(high) - good_samples(low)
    if extra < 1000:
        sys.exit(f"{profiler.__name__} gave only {extra} more complete samples at the high rate")
    return 1e6 * (high.cpu_seconds - low.cpu_seconds) / extra


def medians(rounds):
    """Everflame's microseconds, and perf's. They take turns at going first."""
    ours: list[float] = []
    theirs: list[float] = []
    turns = [(profilers.everflame, ours), (profilers.perf_dwarf, theirs)]
    for _ in range(rounds):
        for profiler, costs in turns:
            costs.append(marginal_microseconds(profiler))
        turns.reverse()
    return statistics.median(ours), statistics.median(theirs)
