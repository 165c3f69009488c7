"""load_op beside torch.utils.cpp_extension.load, on the same sources, with no ccache.

Both run at their defaults, so ours optimises at -O2 and the peer not at all. Each load is a new
process. Its time includes importing the tool, which is most of the peer's warm load, but not
importing torch. Builds are medians of three and warm loads of five, taken in turns.
"""

import itertools
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Row, command
from tests.vendor import torch_npu_tree

PEER = "cpp_extension.load"
EXAMPLE = Path(__file__).parents[1] / "examples/operators/axpy.cpp"
TIMED = """
import sys, time, torch
tool, source, *folders = sys.argv[1:]
start = time.perf_counter()
if tool == "ours":
    import cannery
    cannery.load_op("my_ops", [source], backend="host", include_dirs=folders)
else:
    from torch.utils.cpp_extension import load
    binds = "PYBIND11" in open(source).read()
    load("my_ops", [source], extra_include_paths=folders, is_python_module=binds)
print(time.perf_counter() - start)
"""
TORCH_NPU_HEADERS = """#include "torch_npu/csrc/core/npu/NPUStream.h"
#include "torch_npu/csrc/framework/OpCommand.h"
"""
BINDING = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("axpy", axpy_cpu); }\n'


def measure() -> Iterator[Row]:
    light = EXAMPLE.read_text()
    npu = torch_npu_tree("2.13.0") / "torch_npu/include"
    with_npu = light.replace("<torch/library.h>\n", f"<torch/library.h>\n{TORCH_NPU_HEADERS}")
    code = light[light.index("namespace {") :]
    aten = f"#include <ATen/ATen.h>\n#include <torch/library.h>\n{code}"
    bound = f"#include <torch/extension.h>\n{code[: code.index('TORCH_LIBRARY(')]}{BINDING}"
    yield from _compare("ATen/ATen.h", aten, [], 2.5)
    yield from _compare("torch_npu's headers", with_npu, [npu, npu / "third_party/hccl/inc"], 2.5)
    yield from _compare("torch/extension.h", bound, [], 1.5)


def _compare(label: str, text: str, folders: list[Path], edit_target: float) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "project/axpy.cpp")
        source.parent.mkdir()
        env = os.environ | {
            "CANNERY_CACHE_DIR": f"{scratch}/ours",
            "TORCH_EXTENSIONS_DIR": f"{scratch}/peer",
            "TORCH_NO_COMPILER_WRAPPER": "1",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        env.pop("PYTHONDONTWRITEBYTECODE", None)

        def load(tool: str) -> float:
            return float(command(sys.executable, "-c", TIMED, tool, source, *folders, env=env)())

        def edit(number: int) -> None:
            source.write_text(text.replace("+ ys[i]", f"+ {number} * ys[i]"))

        def cold(tool: str) -> float:
            shutil.rmtree(Path(scratch, tool), ignore_errors=True)
            return load(tool)

        def edited(tool: str) -> float:
            if tool == "ours":
                edit(next(edits))
            return load(tool)

        def medians(timed: Callable[[str], float], rounds: int) -> tuple[float, str, float]:
            turns = [(timed("ours"), timed("peer")) for _ in range(rounds)]
            ours, peer = map(statistics.median, zip(*turns, strict=True))
            return ours, PEER, peer

        edits = itertools.count(1)
        edit(next(edits))
        yield Row(f"cold build, {label}", "load_op", *medians(cold, 3), 1)
        yield Row(f"warm load, {label}", "load_op", *medians(load, 5), 8)
        remark = f"the first edit takes {edited('ours'):.0f} s, to precompile"
        feature = f"rebuild after an edit, {label}"
        yield Row(feature, "load_op", *medians(edited, 3), edit_target, remark)
