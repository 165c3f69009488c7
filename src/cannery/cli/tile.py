"""Split an element-wise job over a chip's cores, in tiles that fit its Unified Buffer."""

import argparse

from cannery.cli import options, output
from cannery.queries import plan_tiles


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("elements", type=int, metavar="N", help="the number of elements")
    parser.add_argument("--dtype", required=True, help="such as float16, bf16 or int8")
    parser.add_argument("--buffers", type=int, default=3, help="queues in UB (default: 3)")
    parser.add_argument("--depth", type=int, default=2, help="tiles in each queue (default: 2)")
    options.add_npu_name(parser)
    options.add_json(parser)
    options.add_root(parser)


def run(args: argparse.Namespace) -> int:
    output.note_alias(args.npu_name)
    plan = plan_tiles(
        args.elements, args.dtype, npu_name=args.npu_name, buffers=args.buffers, depth=args.depth
    )
    if args.json:
        output.print_json(plan._asdict())
        return 0
    last = args.elements - plan.block_length * (plan.num_blocks - 1)
    print(f"num_blocks    {plan.num_blocks}")
    print(f"block_length  {plan.block_length} elements; the last block has {last}")
    print(f"tile_bytes    {plan.tile_bytes} for each of {args.buffers} x {args.depth} buffers")
    return 0
