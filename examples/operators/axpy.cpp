// a * x + y as a PyTorch operator, in plain C++ with the light headers.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

namespace {

// Checks and shapes only: torch.compile and meta tensors call this in place of the operator.
at::Tensor axpy_meta(const at::Tensor& x, const at::Tensor& y, double /*a*/) {
  TORCH_CHECK(x.sym_sizes() == y.sym_sizes(), "axpy: x and y must have the same shape");
  TORCH_CHECK(x.scalar_type() == at::kFloat && y.scalar_type() == at::kFloat,
              "axpy: x and y must be float32");
  return at::empty_like(x, at::MemoryFormat::Contiguous);
}

at::Tensor axpy_cpu(const at::Tensor& x, const at::Tensor& y, double a) {
  at::Tensor out = axpy_meta(x, y, a);
  const at::Tensor dense_x = x.contiguous();
  const at::Tensor dense_y = y.contiguous();
  const float* xs = dense_x.const_data_ptr<float>();
  const float* ys = dense_y.const_data_ptr<float>();
  float* results = out.mutable_data_ptr<float>();
  const int64_t length = out.numel();
  for (int64_t i = 0; i < length; ++i) {
    results[i] = static_cast<float>(a) * xs[i] + ys[i];
  }
  return out;
}

}  // namespace

TORCH_LIBRARY(my_ops, m) { m.def("axpy(Tensor x, Tensor y, float a) -> Tensor"); }
TORCH_LIBRARY_IMPL(my_ops, Meta, m) { m.impl("axpy", axpy_meta); }
TORCH_LIBRARY_IMPL(my_ops, CPU, m) { m.impl("axpy", axpy_cpu); }
