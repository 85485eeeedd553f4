// The part of the CUDA driver API that the Hopper device uses. It is declared here, and found in
// libcuda.so.1 at run time, so that neither building nor loading the driver needs anything from NVIDIA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace tessera::hopper::cuda {

enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_context = 201,
  not_ready = 600,
  illegal_address = 700,
  launch_failed = 719,
};

enum class DeviceAttribute : int {
  multiprocessors = 16,
  pci_bus = 33,
  pci_device = 34,
  threads_per_multiprocessor = 39,
  pci_domain = 50,
  major_version = 75,
  minor_version = 76,
  shared_memory_per_block = 97,
  pci_identifiers = 139,  // The device's, above the vendor's.
};

using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;

inline constexpr int kMaxDynamicSharedMemory = 8;  // A function attribute.
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kPortableMappedMemory = 3;
inline constexpr unsigned kWaitUntilEqual = 1;
inline constexpr size_t kMaxParameterBytes = 32764;

struct KernelNode {
  Function function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** parameters;
  void** extra;
  void* kernel;
  Context context;
};

// X(member, symbol, parameters). Each returns a Result.
// clang-format off
#define TESSERA_CUDA_FUNCTIONS(X)                                                                            \
  X(init, cuInit, (unsigned))                                                                                \
  X(error_text, cuGetErrorString, (Result, const char**))                                                    \
  X(device_count, cuDeviceGetCount, (int*))                                                                  \
  X(device, cuDeviceGet, (int*, int))                                                                        \
  X(device_name, cuDeviceGetName, (char*, int, int))                                                         \
  X(device_uuid, cuDeviceGetUuid_v2, (uint8_t*, int))                                                        \
  X(device_memory, cuDeviceTotalMem_v2, (size_t*, int))                                                      \
  X(device_attribute, cuDeviceGetAttribute, (int*, DeviceAttribute, int))                                    \
  X(retain_context, cuDevicePrimaryCtxRetain, (Context*, int))                                               \
  X(release_context, cuDevicePrimaryCtxRelease_v2, (int))                                                    \
  X(context_state, cuDevicePrimaryCtxGetState, (int, unsigned*, int*))                                       \
  X(push_context, cuCtxPushCurrent_v2, (Context))                                                            \
  X(pop_context, cuCtxPopCurrent_v2, (Context*))                                                             \
  X(memory_info, cuMemGetInfo_v2, (size_t*, size_t*))                                                        \
  X(allocate, cuMemAlloc_v2, (uint64_t*, size_t))                                                            \
  X(free, cuMemFree_v2, (uint64_t))                                                                          \
  X(allocate_host, cuMemHostAlloc, (void**, size_t, unsigned))                                               \
  X(free_host, cuMemFreeHost, (void*))                                                                       \
  X(register_host, cuMemHostRegister_v2, (void*, size_t, unsigned))                                          \
  X(unregister_host, cuMemHostUnregister, (void*))                                                           \
  X(host_address, cuMemHostGetDevicePointer_v2, (uint64_t*, void*, unsigned))                                \
  X(load_module, cuModuleLoadData, (Module*, const void*))                                                   \
  X(unload_module, cuModuleUnload, (Module))                                                                 \
  X(find_function, cuModuleGetFunction, (Function*, Module, const char*))                                    \
  X(set_function_attribute, cuFuncSetAttribute, (Function, int, int))                                        \
  X(create_stream, cuStreamCreate, (Stream*, unsigned))                                                      \
  X(destroy_stream, cuStreamDestroy_v2, (Stream))                                                            \
  X(query_stream, cuStreamQuery, (Stream))                                                                   \
  X(synchronize, cuStreamSynchronize, (Stream))                                                              \
  X(write_value, cuStreamWriteValue64_v2, (Stream, uint64_t, uint64_t, unsigned))                            \
  X(wait_for_value, cuStreamWaitValue32_v2, (Stream, uint64_t, uint32_t, unsigned))                          \
  X(copy, cuMemcpyAsync, (uint64_t, uint64_t, size_t, Stream))                                               \
  X(launch, cuLaunchKernel, (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                             Stream, void**, void**))                                                        \
  X(create_graph, cuGraphCreate, (Graph*, unsigned))                                                         \
  X(destroy_graph, cuGraphDestroy, (Graph))                                                                  \
  X(add_node, cuGraphAddKernelNode_v2, (GraphNode*, Graph, const GraphNode*, size_t, const KernelNode*))     \
  X(instantiate, cuGraphInstantiateWithFlags, (GraphExec*, Graph, unsigned long long))                       \
  X(update_node, cuGraphExecKernelNodeSetParams_v2, (GraphExec, GraphNode, const KernelNode*))               \
  X(launch_graph, cuGraphLaunch, (GraphExec, Stream))                                                        \
  X(destroy_exec, cuGraphExecDestroy, (GraphExec))
// clang-format on

struct Api {
  // Throws device::Error if there is no usable libcuda.
  Api();

  // Throws device::Error, whose message starts with `action`.
  void check(Result result, const char* action) const;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TESSERA_MEMBER(member, symbol, parameters) Result(*member) parameters = nullptr;
  TESSERA_CUDA_FUNCTIONS(TESSERA_MEMBER)
#undef TESSERA_MEMBER
};

// A share in a GPU's primary context, which the application may be using for CUDA work of its own.
class Gpu : public Api {
 public:
  Gpu(const Api& api, int handle);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() { release_context(handle_); }

  // Makes the context current on this thread, and puts back what was. If that fails, so will the next call.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu) : gpu_(gpu), pushed_(gpu.push_context(gpu.context_) == Result::success) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      Context popped = nullptr;
      if (pushed_) gpu_.pop_context(&popped);
    }

   private:
    const Gpu& gpu_;
    bool pushed_;
  };

  // Ends an object's life with `destroy`, in the GPU's context.
  template <class Object>
  struct Deleter {
    const Gpu* gpu = nullptr;
    Result (*destroy)(Object*) = nullptr;

    void operator()(Object* object) const {
      const Scope scope(*gpu);
      destroy(object);
    }
  };
  template <class Pointer, class Object = std::remove_pointer_t<Pointer>>
  using Owned = std::unique_ptr<Object, Deleter<Object>>;

  template <class Object>
  Owned<Object*> own(Object* object, Result (*destroy)(Object*)) const {
    return {object, {this, destroy}};
  }

  Owned<Stream> new_stream() const;

 private:
  int handle_;
  Context context_ = nullptr;
};

}  // namespace tessera::hopper::cuda
