// An extension module for builder.py. It takes NumPy's view of a tensor, so it needs none of
// torch's headers and builds in seconds.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>

namespace py = pybind11;

void clip_(py::array_t<float, py::array::c_style> values, float limit) {
  float* first = values.mutable_data();
  std::transform(first, first + values.size(), first,
                 [limit](float value) { return std::max(std::min(value, limit), -limit); });
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("clip_", clip_, py::arg("values").noconvert(), py::arg("limit"));
}
