"""An OpBuilder: the schema and the shapes are Python, and the first real call builds the C++."""

from pathlib import Path

import torch

import cannery


class Clip(cannery.OpBuilder):
    namespace = "example"
    root = Path(__file__).parent
    backend = "host"

    def sources(self):
        return ["clip.cpp"]

    def schema(self):
        return "clip(Tensor x, float limit) -> Tensor"

    def register_meta(self):
        @torch.library.impl(self.library, self.name, "Meta")
        def shape(x, limit):
            return x.new_empty(x.shape)


builder = Clip("clip")
builder.ensure_initialized()


@torch.library.impl(builder.library, builder.name, "CPU")
def clip(x, limit):
    out = x.clone(memory_format=torch.contiguous_format)
    builder.load().clip_(out.numpy(), limit)
    return out


if __name__ == "__main__":
    print(torch.ops.example.clip(torch.tensor([-3.0, 0.5, 2.0]), 1.0))
