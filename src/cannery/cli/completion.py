"""Print a completion script for a shell. It is static, so pressing Tab starts no Python.

For bash:  cannery completion bash > ~/.local/share/bash-completion/completions/cannery
"""

import argparse

import shtab

from cannery.chips import catalogue, names
from cannery.cli import COMMANDS, load_command
from cannery.cli.query import add_query_options
from cannery.queries import QUERIES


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
    for command in commands.choices.values():
        for action in command._actions:
            if action.dest in ("npu_name", "chips"):
                action.choices = [*names.ALIASES, *catalogue.names()]
            elif action.nargs != 0 and action.type not in (int, float) and not action.choices:
                action.complete = shtab.FILE  # type: ignore[attr-defined]
    return parser
