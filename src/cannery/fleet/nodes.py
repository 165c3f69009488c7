"""Node sets in ClusterShell's notation, such as `npu[01-64]` or `@training`."""

import re
from collections.abc import Sequence

from cannery.errors import UsageError
from cannery.extras import needs_extra

NODE_LIMIT = 100_000
# A name becomes an argument of ssh and the name of a file, so it can be neither option nor path.
_NAME = re.compile(r"\w[\w.@:%+-]*", re.ASCII)
_LAST_NUMBER = re.compile(r"(.*?)(\d*)(\D*)$")
# Folding over several numbers, as in rack[1-4]-npu[01-16], is quadratic in the names' stems.
_STEM_LIMIT = 200


def expand(pattern: str) -> list[str]:
    """The names in a node set, in order. Raises UsageError."""
    with needs_extra("fleet"):
        from ClusterShell.NodeSet import NodeSet, NodeSetException
        from ClusterShell.NodeUtils import GroupResolverError, GroupSourceError

    too_many = UsageError(f"{pattern} has more than the limit of {NODE_LIMIT} nodes.")
    ranges = re.findall(r"[\[,](\d+)-(\d+)", pattern)  # ClusterShell would list these in memory
    if any(float(last) - float(first) > NODE_LIMIT for first, last in ranges):
        raise too_many
    try:
        nodes = NodeSet(pattern)
    except (NodeSetException, GroupResolverError, GroupSourceError) as error:
        raise UsageError(f"Cannot read the node set {pattern!r}: {error}") from error
    if len(nodes) > NODE_LIMIT:
        raise too_many
    if not nodes:
        raise UsageError(f"The node set {pattern!r} is empty.")
    for name in (names := list(nodes)):
        if not _NAME.fullmatch(name):
            raise UsageError(f"{name!r} is not a host name.")
    return names


def fold(names: Sequence[str]) -> str:
    """`npu[01-03]` for three names, if they are host names and ClusterShell is installed."""
    try:
        from ClusterShell.NodeSet import NodeSet
    except ImportError:
        return ", ".join(names)
    if not all(_NAME.fullmatch(name) and "%" not in name and len(name) < 100 for name in names):
        return ", ".join(names)
    stems: dict[tuple[str, str, bool], list[str]] = {}
    for name in names:
        head, number, tail = _LAST_NUMBER.findall(name)[0]
        stems.setdefault((head, tail, bool(number)), []).append(number)
    if len(stems) <= _STEM_LIMIT:
        return str(NodeSet.fromlist(names))
    return ",".join(
        f"{head}{NodeSet.fromlist(filter(None, numbers))}{tail}"
        for (head, tail, _), numbers in stems.items()
    )
