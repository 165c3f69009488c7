"""Show what the cache holds, or prune it. What a running process uses is never removed.

The cache is CANNERY_CACHE_DIR, else `cannery` in your cache folder. It prunes itself to
CANNERY_CACHE_GIB, least recently used first.
"""

import argparse

from cannery.cli.options import add_json
from cannery.cli.output import note, print_json, print_table


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("show", "prune", "clear"),
        default="show",
        help="prune removes entries down to the cap, and clear removes all (default: show)",
    )
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from cannery import cache

    removed = [] if args.action == "show" else cache.prune(0 if args.action == "clear" else None)
    entries, freed = cache.listing(), sum(usage.size for usage in removed)
    areas = {
        area: [usage.size for usage in entries if usage.area == area]
        for area in sorted({usage.area for usage in entries})
    }
    size = sum(usage.size for usage in entries)
    if args.json:
        print_json(
            {
                "path": str(cache.root()),
                "bytes": size,
                "limit_bytes": cache.limit(),
                "areas": {a: {"entries": len(s), "bytes": sum(s)} for a, s in areas.items()},
                "removed": {"entries": len(removed), "bytes": freed},
            }
        )
        return 0
    if args.action != "show":
        note(f"removed {len(removed)} of {len(removed) + len(entries)} entries, {_mib(freed)}")
    print(f"{cache.root()}: {_mib(size)} of {_mib(cache.limit())}")
    if areas:
        rows = [(area, len(sizes), _mib(sum(sizes))) for area, sizes in areas.items()]
        print_table(("area", "entries", "size"), rows)
    return 0


def _mib(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MiB"
