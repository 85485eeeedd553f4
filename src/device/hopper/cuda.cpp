// Opens libcuda, and turns its error codes into the device's.
#include "device/hopper/cuda.h"

#include <dlfcn.h>

#include "device/device.h"
#include "util/text.h"

namespace tessera::hopper::cuda {
namespace {

using Kind = device::Error::Kind;

void* find(void* library, const char* symbol) {
  if (void* address = dlsym(library, symbol)) return address;
  throw device::Error(Kind::initialization, concat("libcuda.so.1 is older than CUDA 12: it lacks ", symbol));
}

}  // namespace

// The library stays loaded: its threads outlive every context.
Api::Api() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) throw device::Error(Kind::initialization, "libcuda.so.1 was not found");
#define TESSERA_FIND(member, symbol, parameters) \
  (member) = reinterpret_cast<decltype(member)>(find(library, #symbol));
  TESSERA_CUDA_FUNCTIONS(TESSERA_FIND)
#undef TESSERA_FIND
  check(init(0), "starting libcuda");
}

void Api::check(Result result, const char* action) const {
  if (result == Result::success) return;
  const char* text = nullptr;
  error_text(result, &text);
  throw device::Error(
      result == Result::out_of_memory ? Kind::out_of_memory : Kind::lost,
      concat(action, ": ", text ? text : "unknown", " (CUDA error ", static_cast<int>(result), ')'));
}

Gpu::Gpu(const Api& api, int handle) : Api(api), handle_(handle) {
  check(retain_context(&context_, handle), "opening the GPU");
}

Gpu::Owned<Stream> Gpu::new_stream() const {
  const Scope scope(*this);
  Stream stream = nullptr;
  check(create_stream(&stream, kNonBlockingStream), "creating a stream");
  return own(stream, destroy_stream);
}

}  // namespace tessera::hopper::cuda
