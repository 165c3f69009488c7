// Datasets, gears and execution. The arithmetic is ONNX Runtime's, through engine.py.
#include <dlfcn.h>

#include <cstring>

#include "model.h"

namespace fake {
namespace {

// engine.py declares these too.
struct Tensor {
  const char* name;
  int dtype;
  size_t rank;
  const int64_t* dims;
  const char* data;
  size_t size;
};
using Emit = void (*)(void* sink, const Tensor*);
using Engine = const char* (*)(uint32_t id, const char* onnx, size_t size, int half,
                               const Tensor* inputs, size_t count, Emit, void* sink);

struct Result {
  Dims dims;
  std::string bytes;
};

Engine engine = nullptr;

// Whoever loads this library is a Python process, so borrow its interpreter.
void start_engine() {
  auto python = [](const char* name) { return dlsym(RTLD_DEFAULT, name); };
  const std::string library = "r'''" + world().library + "'''";
  const std::string code = "__import__('runpy').run_path(" + library + " + '.engine.py')" +
                           "['attach'](" + library + ")";
  const int state = reinterpret_cast<int (*)()>(python("PyGILState_Ensure"))();
  reinterpret_cast<int (*)(const char*)>(python("PyRun_SimpleString"))(code.c_str());
  reinterpret_cast<void (*)(int)>(python("PyGILState_Release"))(state);
}

size_t byte_count(int dtype, const Dims& dims) {
  static const std::map<int, size_t> widths = {
      {ACL_FLOAT, 4},  {ACL_FLOAT16, 2}, {ACL_BF16, 2},   {ACL_DOUBLE, 8}, {ACL_BOOL, 1},
      {ACL_INT8, 1},   {ACL_INT16, 2},   {ACL_INT32, 4},  {ACL_INT64, 8},  {ACL_UINT8, 1},
      {ACL_UINT16, 2}, {ACL_UINT32, 4},  {ACL_UINT64, 8},
  };
  size_t size = widths.at(dtype);
  for (int64_t length : dims) size *= length;
  return size;
}

bool in_range(const Port& port, const Dims& dims) {
  bool good = dims.size() == port.dims.size();
  for (size_t axis = 0; good && axis < dims.size(); ++axis) {
    good = dims[axis] >= port.low[axis] && (port.high[axis] < 0 || dims[axis] <= port.high[axis]);
  }
  return good;
}

bool complete(Call& call, const aclmdlDataset* dataset, const std::vector<Port>& ports) {
  if (!call.knows("dataset", dataset)) return false;
  call.require(dataset->entries.size() == ports.size(), "one buffer for each input and output");
  for (auto& entry : dataset->entries) call.knows("buffer", entry.buffer);
  return !call.status;
}

aclError set_gear(Call&& call, uint32_t id, aclmdlDataset* inputs, size_t index, const char* mode,
                  const Dims& setting) {
  Model* model = find_model(call, id);
  if (!model || !call.require(model->mode == mode, "this model has no such gears") ||
      !complete(call, inputs, model->inputs) ||
      !call.require(index + 1 == model->inputs.size(), "not the input that selects a gear") ||
      !call.resolve(inputs->entries[index].buffer->address, model->inputs[index].size)) {
    return call.status;
  }
  for (const Gear& gear : model->gears) {
    if (gear.setting == setting) {
      model->gear = &gear;
      return ACL_SUCCESS;
    }
  }
  return call.violate(ACL_ERROR_GE_DYNAMIC_BATCH_SIZE_INVALID, "not one of the model's gears");
}

std::vector<Tensor> gather(Call& call, const Model& model, const aclmdlDataset& dataset) {
  const bool geared = !model.gears.empty(), ranged = model.mode == "range";
  std::vector<Tensor> tensors;
  call.require(!geared || model.gear, "set the gear first");
  for (size_t index = 0; !call.status && index < model.inputs.size() - geared; ++index) {
    const Port& port = model.inputs[index];
    const auto& [buffer, tensor] = dataset.entries[index];
    if (!call.require(tensor.has_value() == ranged, "a tensor desc is for ranges, which need it") ||
        !call.require(!ranged || in_range(port, tensor->dims), "a shape is out of range")) {
      break;
    }
    const Dims& dims = ranged ? tensor->dims : geared ? model.gear->inputs[index] : port.dims;
    const size_t size = byte_count(port.dtype, dims);
    call.require(buffer->size >= (ranged ? size : port.size), "an input buffer is too small");
    const char* data = call.resolve(buffer->address, buffer->size);
    tensors.push_back({port.name.c_str(), port.dtype, dims.size(), dims.data(), data, size});
  }
  return tensors;
}

void scatter(Call& call, const Model& model, std::vector<Result>& results, aclmdlDataset& dataset) {
  for (size_t index = 0; !call.status && index < results.size(); ++index) {
    const auto& [dims, bytes] = results[index];
    auto& [buffer, tensor] = dataset.entries[index];
    if (!buffer->address && call.require(!buffer->size, "a null buffer must have size 0")) {
      buffer->size = std::max({bytes.size(), model.outputs[index].size, size_t{1}});
      buffer->address = allocate(buffer->size);
      ++world().calls["aclrtMalloc"];
    }
    call.require(buffer->size >= std::max(bytes.size(), model.outputs[index].size),
                 "an output buffer is too small");
    if (char* data = call.resolve(buffer->address, buffer->size)) {
      memcpy(data, bytes.data(), bytes.size());
    }
    if (model.mode == "range") tensor = aclTensorDesc{dims};
  }
}

// A run that fails may have written anything to its outputs.
void spoil(const aclmdlDataset& outputs) {
  for (auto& entry : outputs.entries) {
    auto found = world().memory.find(reinterpret_cast<uintptr_t>(entry.buffer->address));
    if (found != world().memory.end()) found->second.bytes.assign(found->second.bytes.size(), '?');
  }
}

}  // namespace
}  // namespace fake

using namespace fake;

extern "C" void fake_set_engine(Engine function) { engine = function; }

aclError aclmdlExecute(uint32_t id, const aclmdlDataset* inputs, aclmdlDataset* outputs) {
  static std::once_flag started;
  std::call_once(started, start_engine);
  Call call(__func__);
  if (world().live["dataset"].count(outputs)) spoil(*outputs);
  Model* model = find_model(call, id);
  if (!model || !complete(call, inputs, model->inputs) ||
      !complete(call, outputs, model->outputs)) {
    return call.status;
  }
  const std::vector<Tensor> tensors = gather(call, *model, *inputs);
  if (call.status) return call.status;

  std::vector<Result> results;
  const Emit keep = [](void* sink, const Tensor* out) {
    static_cast<std::vector<Result>*>(sink)->push_back(
        {Dims(out->dims, out->dims + out->rank), std::string(out->data, out->size)});
  };
  model->running = true;
  world().released.wait(call.lock, [] { return !world().holding; });
  call.lock.unlock();
  const char* problem = engine(id, model->onnx.data(), model->onnx.size(), model->half,
                               tensors.data(), tensors.size(), keep, &results);
  call.lock.lock();
  model->running = false;
  if (problem) return call.fail(ACL_ERROR_RT_MODEL_EXECUTE, problem);
  scatter(call, *model, results, *outputs);
  return call.status;
}

aclError aclmdlSetDynamicBatchSize(uint32_t id, aclmdlDataset* inputs, size_t index,
                                   uint64_t size) {
  return set_gear(Call(__func__), id, inputs, index, "batch", {int64_t(size)});
}

aclError aclmdlSetDynamicHWSize(uint32_t id, aclmdlDataset* inputs, size_t index, uint64_t height,
                                uint64_t width) {
  return set_gear(Call(__func__), id, inputs, index, "image", {int64_t(height), int64_t(width)});
}

aclError aclmdlSetInputDynamicDims(uint32_t id, aclmdlDataset* inputs, size_t index,
                                   const aclmdlIODims* all) {
  return set_gear(Call(__func__), id, inputs, index, "dims",
                  Dims(all->dims, all->dims + all->dimCount));
}

aclmdlDataset* aclmdlCreateDataset() {
  Call call(__func__);
  return call.status ? nullptr : call.track("dataset", new aclmdlDataset);
}

aclError aclmdlDestroyDataset(const aclmdlDataset* dataset) {
  return Call(__func__).destroy("dataset", dataset);
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer) {
  Call call(__func__);
  if (call.knows("dataset", dataset) && call.knows("buffer", buffer)) {
    dataset->entries.push_back({buffer, std::nullopt});
  }
  return call.status;
}

aclError aclmdlSetDatasetTensorDesc(aclmdlDataset* dataset, aclTensorDesc* tensor, size_t index) {
  Call call(__func__);
  if (call.knows("dataset", dataset) && call.knows("tensor", tensor) &&
      call.require(index < dataset->entries.size(), "index")) {
    dataset->entries[index].tensor = *tensor;
  }
  return call.status;
}

// The dataset owns the result, which is no live "tensor": destroying it is a violation.
aclTensorDesc* aclmdlGetDatasetTensorDesc(const aclmdlDataset* dataset, size_t index) {
  Call call(__func__);
  bool good = call.knows("dataset", dataset) &&
              call.require(index < dataset->entries.size() && dataset->entries[index].tensor,
                           "no tensor desc here");
  return good ? const_cast<aclTensorDesc*>(&*dataset->entries[index].tensor) : nullptr;
}

aclDataBuffer* aclCreateDataBuffer(void* address, size_t size) {
  Call call(__func__);
  return call.status ? nullptr : call.track("buffer", new aclDataBuffer{address, size});
}

aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) {
  return Call(__func__).destroy("buffer", buffer);
}

aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* address, size_t size) {
  Call call(__func__);
  if (call.knows("buffer", buffer)) *buffer = {address, size};
  return call.status;
}

void* aclGetDataBufferAddr(const aclDataBuffer* buffer) {
  return Call(__func__).knows("buffer", buffer) ? buffer->address : nullptr;
}

size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) {
  return Call(__func__).knows("buffer", buffer) ? buffer->size : 0;
}

aclTensorDesc* aclCreateTensorDesc(aclDataType, int rank, const int64_t* dims, aclFormat) {
  Call call(__func__);
  return call.status ? nullptr : call.track("tensor", new aclTensorDesc{Dims(dims, dims + rank)});
}

void aclDestroyTensorDesc(const aclTensorDesc* tensor) { Call(__func__).destroy("tensor", tensor); }

size_t aclGetTensorDescNumDims(const aclTensorDesc* tensor) {
  return Call(__func__).status ? 0 : tensor->dims.size();
}

aclError aclGetTensorDescDimV2(const aclTensorDesc* tensor, size_t axis, int64_t* length) {
  Call call(__func__);
  if (call.require(axis < tensor->dims.size(), "index")) *length = tensor->dims[axis];
  return call.status;
}
