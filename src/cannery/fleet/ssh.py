"""Collect snapshots from many nodes through ClusterShell and the user's own `ssh`.

Each node gets cannery.pyz on its standard input, runs it from a temporary file and removes it.
The command passes through a login shell, and fish and tcsh read `\\` and `!` even within quotes.
So it has neither, and the user's own text goes ahead of the bundle, as a line of input.
"""

import json
import os
import resource
import shlex
import shutil
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cannery.errors import CanneryError, UsageError
from cannery.extras import needs_extra
from cannery.fleet.bundle import bundle
from cannery.machine.snapshot import SIZE_LIMIT, Snapshot

with needs_extra("fleet"):
    from ClusterShell.Event import EventHandler
    from ClusterShell.Task import task_self

DEFAULT_FANOUT = 64

# Login scripts print too, so the snapshot is whatever follows this line.
_MARKER = "-- cannery snapshot --"
_RUN_BUNDLE = (
    "import sys; sys.path = [p for p in sys.path if p]; import runpy, tempfile; "
    'file = tempfile.NamedTemporaryFile(suffix=".pyz"); file.write(sys.stdin.buffer.read()); '
    f'file.flush(); print(); print("{_MARKER}"); runpy.run_path(file.name, run_name="__main__")'
)
# A node's `python3` is often its system's 3.7 or 3.9, with a newer one beside it.
_PYTHONS = ("python3", "python", *(f"python3.{minor}" for minor in range(15, 9, -1)))
_FIND_PYTHON = (
    'code=$1; shift; IFS= read -r chosen; case $chosen in "~/"*) chosen=$HOME${chosen#?};; esac; '
    '[ -z "$chosen" ] || set -- "$@" "--python=$chosen"; '
    f'for python in "$chosen" {" ".join(_PYTHONS)}; do '
    'if "$python" -c "import sys; sys.exit(sys.version_info < (3, 10))" </dev/null 2>/dev/null; '
    'then exec "$python" -c "$code" "$@"; fi; done; '
    'echo "found no Python 3.10 or later; name one with --python" >&2; exit 127'
)
# What ssh adds after the line that says why a jump host or proxy failed.
_AFTERMATH = (
    b"stdio forwarding failed",
    b"kex_exchange_identification: Connection closed",
    b"ssh_exchange_identification: Connection closed",
    b"Connection closed by UNKNOWN",
)
_PIPES_PER_NODE, _SPARE_FILES = 3, 32


class Collection(NamedTuple):
    """Each node is in one of the two, by name. `unreachable` gives the reason."""

    snapshots: dict[str, Snapshot]
    unreachable: dict[str, str]


class _Listener(EventHandler):  # type: ignore[misc]
    """Turns each node's output into a snapshot or a reason, as soon as the node has finished."""

    def __init__(self, on_snapshot: Callable[[str, Snapshot], None] | None) -> None:
        super().__init__()
        self.found = Collection({}, {})
        self._on_snapshot = on_snapshot
        self._answers: dict[str, bytearray] = {}
        self._complaints: dict[str, bytes] = {}

    def ev_read(self, worker: Any, node: str, stream: str, line: bytes) -> None:
        if stream == worker.SNAME_STDERR:
            if line.strip() and not (line.startswith(_AFTERMATH) and node in self._complaints):
                self._complaints[node] = line.strip()[:300]
        elif line == _MARKER.encode():
            self._answers[node] = bytearray()
        elif node in self._answers and len(self._answers[node]) < SIZE_LIMIT:
            self._answers[node] += line + b"\n"

    def ev_hup(self, worker: Any, node: str, status: int) -> None:
        said = self._complaints.pop(node, b"").decode(errors="replace")
        self.settle(node, said or f"no snapshot; exit status {status}")

    def settle(self, node: str, reason: str) -> None:
        """`reason` stands if the node has given no snapshot."""
        text = self._answers.pop(node, b"").decode(errors="replace").lstrip()
        try:
            _, end = json.JSONDecoder().raw_decode(text)
            snapshot = Snapshot.from_json(text[:end], "Its answer")
        except CanneryError as error:
            self.found.unreachable[node] = str(error)
        except (ValueError, RecursionError):
            self.found.unreachable[node] = reason
        else:
            self.found.snapshots[node] = snapshot
            if self._on_snapshot:
                self._on_snapshot(node, snapshot)


def collect(
    nodes: Sequence[str],
    *,
    timeout: float,
    fanout: int | None = None,
    python: str | None = None,
    ssh_config: str | None = None,
    on_snapshot: Callable[[str, Snapshot], None] | None = None,
) -> Collection:
    """Give each node `timeout` seconds in all, of which its probe may take half.

    `python` is a path on the nodes. ssh runs in batch mode: it checks host keys as it is
    configured to, and fails where it would have asked a question. `on_snapshot` hears of each
    snapshot as it arrives, so an interruption loses none.
    """
    fanout = DEFAULT_FANOUT if fanout is None else fanout
    if fanout < 1 or not 0 < timeout <= 86_400:
        raise UsageError(
            "The fanout must be at least 1, and the timeout within 0 to 86400 seconds."
        )
    if python and "\n" in python:
        raise UsageError(f"{python!r} is not the path of an interpreter.")
    if not shutil.which("ssh"):
        raise CanneryError("There is no ssh on PATH. Install the OpenSSH client.")
    probe = ["probe", "--json", "--no-torch", f"--timeout={timeout / 2}"]
    command = shlex.join(["sh", "-c", _FIND_PYTHON, "sh", _RUN_BUNDLE, *probe])

    task, heard = task_self(), _Listener(on_snapshot)
    task.set_info("fanout", _affordable(fanout))
    task.set_info("connect_timeout", 0)  # leave it to ssh's configuration, within our deadline
    task.set_info("ssh_options", shlex.join(["-T", *(["-F", ssh_config] if ssh_config else [])]))
    for stream in ("stdout", "stderr"):
        task.set_default(f"{stream}_msgtree", False)
    worker = task.shell(
        command, nodes=",".join(nodes), handler=heard, timeout=timeout, stderr=True, tree=False
    )
    worker.write(os.fsencode(python or "") + b"\n" + bundle())
    worker.set_write_eof()
    task.resume()

    snapshots, unreachable = heard.found
    for node in nodes:
        if node not in snapshots and node not in unreachable:
            heard.settle(node, f"no answer within {timeout:g} s")
    return Collection(
        {node: snapshots[node] for node in nodes if node in snapshots},
        {node: unreachable[node] for node in nodes if node in unreachable},
    )


def _affordable(fanout: int) -> int:
    """Raise the limit on open files to what `fanout` needs, or else lower the fanout."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = min(fanout * _PIPES_PER_NODE + _SPARE_FILES, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    return max(1, (files - _SPARE_FILES) // _PIPES_PER_NODE)
