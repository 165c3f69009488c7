"""Node sets in ClusterShell's notation, such as `npu[01-64]` or `@training`."""

import re
from collections.abc import Sequence

from cannery.errors import UsageError
from cannery.extras import needs_extra

NODE_LIMIT = 100_000
# A name becomes an argument of ssh and the name of a file, so it can be neither option nor path.
_NAME = re.compile(r"\w[\w.@:%+-]*", re.ASCII)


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
    is_foldable = all(_NAME.fullmatch(name) and "%" not in name for name in names)
    return str(NodeSet.fromlist(names)) if is_foldable else ", ".join(names)
