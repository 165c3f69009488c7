"""Print a completion script for a shell. It is static, so pressing Tab starts no Python.

For bash:  cannery completion bash > ~/.local/share/bash-completion/completions/cannery
"""

import argparse
import re

import shtab

from cannery.chips import catalogue, names
from cannery.cli import COMMANDS, load_command
from cannery.cli.query import add_query_options
from cannery.queries import QUERIES

_PATH_WORDS = ("DIR", "FILE", "INPUT", "INSTALL", "MODEL", "ONNX", "PATH", "SNAPSHOT")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)


def run(args: argparse.Namespace) -> int:
    print(shtab.complete(_whole_parser(), args.shell))
    return 0


def _whole_parser() -> argparse.ArgumentParser:
    """Every command in one parser, which the command itself never takes the time to build."""
    parser = argparse.ArgumentParser(prog="cannery")
    parser.add_argument("-v", "--version", action="store_true", help="print the version")
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        load_command(name).configure(commands.add_parser(name, help=summary))
    for query in QUERIES:
        add_query_options(commands.add_parser(query.name, help=query.summary))
    chips = [*names.ALIASES, *catalogue.names()]
    # People write 910B3, but 910B with no variant is ambiguous.
    chips += re.findall(r"Ascend(\d+[A-Z_]+\d\S*)", " ".join(catalogue.names()))
    for command in commands.choices.values():
        for action in command._actions:
            if action.dest in ("npu_name", "chips"):
                action.choices = chips
            elif any(word in str(action.metavar) for word in _PATH_WORDS):
                action.complete = shtab.FILE  # type: ignore[attr-defined]
    return parser
