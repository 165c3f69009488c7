"""Build an operator project's wheel, and print its path.

The project has csrc/<op>/<family>/ or csrc/<op>/<dav-NNNN>/ folders. It comes from `cannery new`,
or is laid out like the vendor's fast_kernel_launch_example. No device is needed.

  cannery build my_ops --soc ascend910b,ascend950
"""

import argparse

from cannery.cli.options import add_backend, add_json, add_npu_name, add_root
from cannery.cli.output import print_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", default=".", help="the project")
    add_npu_name(
        parser,
        "chips, families or dav-NNNN, with commas "
        "(default: NPU_SOC_VERSION, NPU_ARCH, this machine's chip, or ascend910b)",
    )
    add_backend(parser)
    parser.add_argument(
        "-I",
        "--include-dir",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder of headers outside the project",
    )
    parser.add_argument("-o", "--out-dir", metavar="DIR", help="(default: the project's dist/)")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each command")
    add_root(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from cannery.ops.wheel.frontend import build_wheel

    wheel = build_wheel(
        args.folder,
        soc=args.npu_name,
        backend=args.backend,
        include_dirs=args.include_dir,
        out_dir=args.out_dir,
        verbose=args.verbose,
    )
    if args.json:
        print_json({"wheel": str(wheel.path), **wheel.record})
    else:
        print(wheel.path)
    return 0
