"""Show what differs between snapshots, leaving out load and temperature.

Make a snapshot with `cannery probe --json`.
"""

import argparse

from cannery.cli import options, output
from cannery.cli.snapshots import read_snapshot
from cannery.doctor.difference import differences, without_common_entries


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="SNAPSHOT", help="a file; - is stdin")
    parser.add_argument(
        "others", nargs="+", metavar="SNAPSHOT", help="the files to compare it with"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    names = [args.first, *args.others]
    found = differences([read_snapshot(name) for name in names])
    if args.json:
        rows = [{"fact": label, "values": values} for label, values in found.items()]
        output.print_json({"snapshots": names, "differences": rows})
    elif found:
        shown = ((label, *without_common_entries(label, v)) for label, v in found.items())
        output.print_table(("", *names), shown)
    else:
        print("No differences.")
    return 0
