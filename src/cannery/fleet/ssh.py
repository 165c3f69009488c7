"""Collect snapshots from many nodes through ClusterShell and the user's own `ssh`.

Each node gets cannery.pyz on its standard input, runs it from a temporary file and removes it.
"""

import json
import shlex
import shutil
from collections import defaultdict
from collections.abc import Sequence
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
    "import sys; del sys.path[0]; import runpy, tempfile; "
    'file = tempfile.NamedTemporaryFile(suffix=".pyz"); file.write(sys.stdin.buffer.read()); '
    f'file.flush(); print(); print("{_MARKER}"); runpy.run_path(file.name, run_name="__main__")'
)
# A node's `python3` is often its system's 3.7 or 3.9, with a newer one beside it.
_PYTHONS = ("python3", "python", *(f"python3.{minor}" for minor in range(15, 9, -1)))
_FIND_PYTHON = (
    f'code=$1; chosen=$2; shift 2; for python in "$chosen" {" ".join(_PYTHONS)}; do '
    'if "$python" -c "import sys; sys.exit(sys.version_info < (3, 10))" </dev/null 2>/dev/null; '
    'then exec "$python" -c "$code" "$@"; fi; done; '
    'echo "found no Python 3.10 or later; name one with --python" >&2; exit 127'
)


class Collection(NamedTuple):
    """Each node is in one of the two, by name. `unreachable` gives the reason."""

    snapshots: dict[str, Snapshot]
    unreachable: dict[str, str]


class _Listener(EventHandler):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.stdout: defaultdict[str, bytearray] = defaultdict(bytearray)
        self.stderr: defaultdict[str, bytes] = defaultdict(bytes)
        self.statuses: dict[str, int] = {}

    def ev_read(self, worker: Any, node: str, stream: str, line: bytes) -> None:
        if stream == worker.SNAME_STDERR:
            self.stderr[node] = line.strip() or self.stderr[node]
        elif len(self.stdout[node]) < SIZE_LIMIT:
            self.stdout[node] += line + b"\n"

    def ev_hup(self, worker: Any, node: str, status: int) -> None:
        self.statuses[node] = status


def collect(
    nodes: Sequence[str],
    *,
    timeout: float,
    fanout: int | None = None,
    python: str | None = None,
    ssh_config: str | None = None,
) -> Collection:
    """Give each node `timeout` seconds in all, of which its probe may take half.

    `python` is a path on the nodes. ssh runs in batch mode: it checks host keys as it is
    configured to, and fails where it would have asked a question.
    """
    fanout = DEFAULT_FANOUT if fanout is None else fanout
    if fanout < 1 or not 0 < timeout <= 86_400:
        raise UsageError(
            "The fanout must be at least 1, and the timeout within 0 to 86400 seconds."
        )
    if not shutil.which("ssh"):
        raise CanneryError("There is no ssh on PATH. Install the OpenSSH client.")
    probe = ["probe", "--json", "--no-torch", f"--timeout={timeout / 2}"]
    probe += [f"--python={python}"] if python else []
    command = shlex.join(["sh", "-c", _FIND_PYTHON, "sh", _RUN_BUNDLE, python or "", *probe])

    task, heard = task_self(), _Listener()
    task.set_info("fanout", fanout)
    task.set_info("connect_timeout", 0)  # leave it to ssh's configuration, within our deadline
    task.set_info("ssh_options", shlex.join(["-T", *(["-F", ssh_config] if ssh_config else [])]))
    for stream in ("stdout", "stderr"):
        task.set_default(f"{stream}_msgtree", False)
    worker = task.shell(
        command, nodes=",".join(nodes), handler=heard, timeout=timeout, stderr=True, tree=False
    )
    worker.write(bundle())
    worker.set_write_eof()
    task.resume()

    found = Collection({}, {})
    for node in nodes:
        try:
            found.snapshots[node] = _snapshot(heard, node, timeout)
        except CanneryError as error:
            found.unreachable[node] = str(error)
    return found


def _snapshot(heard: _Listener, node: str, timeout: float) -> Snapshot:
    text = heard.stdout.pop(node, b"").decode(errors="replace").partition(_MARKER)[2].lstrip()
    try:
        _, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError) as error:
        if node not in heard.statuses:
            raise CanneryError(f"no answer within {timeout:g} s") from error
        said = heard.stderr[node].decode(errors="replace")[:300]
        raise CanneryError(said or f"no snapshot; exit status {heard.statuses[node]}") from error
    return Snapshot.from_json(text[:end], "Its answer")
