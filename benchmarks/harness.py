"""Timing side by side: the rivals take turns, so that a busy moment costs both."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

CANNERY = str(Path(sys.executable).with_name("cannery"))


class Row(NamedTuple):
    """One comparison, in seconds. `target` is the least acceptable value of peer / ours."""

    feature: str
    interface: str
    ours: float
    peer_name: str
    peer: float
    target: float | None = None
    remark: str = ""

    @property
    def ratio(self) -> float:
        return self.peer / self.ours


def race(*rivals: Callable[[], object], rounds: int = 11, warm_up: bool = True) -> list[float]:
    """Each rival's median wall time in seconds."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds + warm_up):
        for rival, taken in zip(rivals, times, strict=True):
            start = time.perf_counter()
            rival()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[warm_up:]) for taken in times]


def command(
    *words: object, env: Mapping[str, str] | None = None, statuses: Sequence[int] = (0,)
) -> Callable[[], str]:
    """A rival that is a whole process. It returns its output, and must end as expected."""

    def run() -> str:
        done = subprocess.run(list(map(str, words)), env=env, capture_output=True, text=True)
        if done.returncode not in statuses:
            raise RuntimeError(f"{words} exited with status {done.returncode}:\n{done.stderr}")
        return done.stdout

    return run
