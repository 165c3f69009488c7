"""Who is asking, and whether they may open the device nodes."""

import os
import re
import stat
from typing import NamedTuple

from cannery.machine import places
from cannery.machine.driver import device_nodes

_CAP_DAC_OVERRIDE = 1 << 1
_CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv")
_CONTAINER_VARIABLES = ("KUBERNETES_SERVICE_HOST", "ASCEND_VISIBLE_DEVICES")


class Node(NamedTuple):
    """A file in /dev. `usable` is the kernel's own answer, so it covers ACLs and capabilities."""

    name: str
    mode: str
    uid: int
    gid: int
    usable: bool

    @property
    def number(self) -> int | None:
        """The host's id of the device, which a container keeps; None for a shared node."""
        match = re.fullmatch(r"v?davinci([0-9]{1,9})", self.name)
        return int(match[1]) if match else None


class Access(NamedTuple):
    """This process's identity and rights. `root` is CANNERY_ROOT, where that is in use."""

    uid: int
    gids: tuple[int, ...]
    has_passwd_entry: bool
    overrides_permissions: bool
    cwd_writable: bool
    in_container: bool
    root: str
    nodes: tuple[Node, ...]


def observe_access() -> Access:
    import pwd

    try:
        has_passwd_entry = bool(pwd.getpwuid(os.getuid()))
    except KeyError:
        has_passwd_entry = False
    capabilities = int(places.read_info("/proc/self/status").get("capeff", "0"), 16)
    return Access(
        uid=os.getuid(),
        gids=tuple(sorted({os.getgid(), *os.getgroups()})),
        has_passwd_entry=has_passwd_entry,
        overrides_permissions=bool(capabilities & _CAP_DAC_OVERRIDE),
        cwd_writable=os.access(os.curdir, os.W_OK),
        in_container=any(name in os.environ for name in _CONTAINER_VARIABLES)
        or any(os.path.exists(places.system_path(path)) for path in _CONTAINER_FILES),
        root=places.root(),
        nodes=tuple(filter(None, map(_node, device_nodes()))),
    )


def _node(path: str) -> Node | None:
    # Given a path that the host lacks, `docker run -v` leaves an empty folder in its place.
    if not os.path.exists(path) or os.path.isdir(path):
        return None
    status, usable = os.stat(path), os.access(path, os.R_OK | os.W_OK)
    mode = stat.filemode(status.st_mode)
    return Node(os.path.basename(path), mode, status.st_uid, status.st_gid, usable)
