"""Scan a large log file in a few processes at once."""

import multiprocessing
import os
import stat
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from typing import BinaryIO

from cannery.doctor.scanner import OVERLAP, Phrase, Sighting, scan

_MOST_WORKERS = 3  # more would pass 100 MB of memory
_SMALLEST_PART = 8 << 20


class _Span:
    """Reads a file's bytes from `start` to `end`, and counts their lines."""

    def __init__(self, descriptor: int, start: int, end: int) -> None:
        self._descriptor, self._at, self._end = descriptor, start, end
        self.line_ends = 0

    def read(self, size: int, /) -> bytes:
        data = os.pread(self._descriptor, min(size, self._end - self._at), self._at)
        self._at += len(data)
        self.line_ends += data.count(b"\n")
        return data


def scan_log(stream: BinaryIO, phrases: Sequence[Phrase]) -> list[Sighting]:
    """Gives what `scan` gives. Call it before starting any thread, since it may fork."""
    status = os.fstat(stream.fileno())
    if stat.S_ISREG(status.st_mode) and hasattr(os, "sched_getaffinity"):
        start, processors = stream.tell(), len(os.sched_getaffinity(0))
        parts = min(_MOST_WORKERS, processors, (status.st_size - start) // _SMALLEST_PART)
        # A container may have no semaphores, or no processes to spare.
        with suppress(OSError, NotImplementedError, BrokenExecutor):
            if parts > 1:
                return scan_in_parts(stream.fileno(), start, status.st_size, parts, phrases)
    return scan(stream, phrases)


def scan_in_parts(
    descriptor: int, start: int, end: int, parts: int, phrases: Sequence[Phrase]
) -> list[Sighting]:
    """Each part runs into the next, and what the two share is then taken off, as in `scan`."""
    edges = [start + (end - start) * number // parts for number in range(parts + 1)]
    spans = [_Span(descriptor, edges[n], min(edges[n + 1] + OVERLAP, end)) for n in range(parts)]
    with ProcessPoolExecutor(parts, multiprocessing.get_context("fork")) as pool:
        results = list(pool.map(_scan_span, spans, [phrases] * parts))
    times: Counter[tuple[Phrase, str]] = Counter()
    first: dict[tuple[Phrase, str], Sighting] = {}
    lines_before = 0
    for (sightings, line_ends), edge in zip(results, edges[1:], strict=True):
        shared, shared_ends = _scan_span(_Span(descriptor, edge, min(edge + OVERLAP, end)), phrases)
        for found in sightings:
            times[found[:2]] += found.times
            first.setdefault(
                found[:2], found._replace(line_number=lines_before + found.line_number)
            )
        times.subtract({found[:2]: found.times for found in shared})
        lines_before += line_ends - shared_ends
    return [found._replace(times=times[key]) for key, found in first.items() if times[key] > 0]


def _scan_span(span: _Span, phrases: Sequence[Phrase]) -> tuple[list[Sighting], int]:
    return scan(span, phrases), span.line_ends
