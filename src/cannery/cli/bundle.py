"""Build cannery.pyz: one pure-Python file for nodes with nothing but Python 3.10 or later.

It runs the queries, spec, tile, probe, doctor, explain, env and diff.
"""

import argparse

from cannery.atomic import replacing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", nargs="?", default="cannery.pyz", metavar="FILE", help="default: cannery.pyz"
    )


def run(args: argparse.Namespace) -> int:
    from cannery.fleet.bundle import bundle

    with replacing(args.output) as draft:
        draft.touch(mode=0o777)
        draft.write_bytes(bundle())
    print(args.output)
    return 0
