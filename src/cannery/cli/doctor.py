"""Find what is wrong with this machine, say why, and give the fix. It changes nothing.

The exit status is 1 if there is any error. Every code is described in docs/codes.md.
"""

import argparse

from cannery.cli import options, output
from cannery.cli.snapshots import read_snapshot
from cannery.doctor.codes import CODES
from cannery.doctor.diagnosis import Examination, examine
from cannery.doctor.finding import has_error
from cannery.errors import UsageError
from cannery.machine.models import observe_model
from cannery.machine.snapshot import Snapshot, take_snapshot
from cannery.machine.sources import DEFAULT_TIMEOUT


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="snapshots",
        nargs="+",
        action="extend",
        metavar="SNAPSHOT",
        help="examine files from `cannery probe --json` instead; - is stdin",
    )
    parser.add_argument("--python", metavar="PATH", help="examine this interpreter's packages")
    parser.add_argument(
        "--model",
        dest="models",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="check that these .om files suit the chip",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        choices=CODES,
        metavar="CODE",
        help="leave out a fault that is intended, such as toolkit-missing on a container host",
    )
    parser.add_argument(
        "--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="default: 10"
    )
    options.add_json(parser)
    options.add_root(parser)


def run(args: argparse.Namespace) -> int:
    results = {name: examine(snapshot, args.ignore) for name, snapshot in _snapshots(args).items()}
    if args.json:
        described = {name: _to_json(result) for name, result in results.items()}
        output.print_json(described.popitem()[1] if len(results) == 1 else {"nodes": described})
    else:
        from cannery.doctor.report import print_report

        for name, (findings, checks) in results.items():
            print_report(output.console(), findings, checks, name if len(results) > 1 else None)
    return int(any(has_error(result.findings) for result in results.values()))


def _snapshots(args: argparse.Namespace) -> dict[str, Snapshot]:
    if not args.snapshots:
        here = take_snapshot(
            timeout=args.timeout, python=args.python, models=args.models, import_torch=False
        )
        return {"this machine": here}
    if args.python:
        raise UsageError("--python cannot go with --from: a snapshot has its own interpreter.")
    stored = {name: read_snapshot(name) for name in args.snapshots}
    models = tuple(map(observe_model, args.models))
    return {name: s._replace(models=models or s.models) for name, s in stored.items()}


def _to_json(result: Examination) -> dict[str, object]:
    return {
        "findings": [finding.to_json() for finding in result.findings],
        "checks": [check._asdict() for check in result.checks],
    }
