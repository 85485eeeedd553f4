// A stand-in libcuda.so.1 with one simulated H100, so that the unmodified driver can be tested without one.
// It holds the driver to the documented rules: a current context, the limits of a launch, and sticky faults.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "device/hopper/cuda.h"
#include "simulator/simulator.h"
#include "util/log.h"
#include "util/text.h"

namespace tessera::hopper::cuda {

struct OpaqueFunction {
  std::shared_ptr<const simulator::Executable> executable;
  unsigned max_shared_bytes = 48 << 10;
};

struct OpaqueModule {
  OpaqueFunction main;
};

struct OpaqueGraphNode {
  std::function<void()> launch;
  size_t index;
  size_t level;  // One more than any node that it depends on.
};

struct OpaqueGraph {
  std::deque<OpaqueGraphNode> nodes;
};

struct OpaqueGraphExec : OpaqueGraph {};

namespace {

constexpr size_t kMemory = size_t{8} << 30;
constexpr size_t kGranule = 512;
constexpr int kSharedMemory = 227 << 10;

// The real library's state belongs to the process too.
struct {
  std::mutex mutex;
  std::map<uint64_t, uint64_t> allocations;
  size_t allocated = 0;
  std::atomic<int> references = 0;
  std::atomic<Result> fault = Result::success;
  std::mutex running;  // One kernel at a time keeps atomics atomic.
} gpu;
thread_local int context_depth = 0;

Result state() { return context_depth == 0 ? Result::invalid_context : gpu.fault.load(); }

simulator::Range find_allocation(uint64_t address) {
  const std::lock_guard lock(gpu.mutex);
  auto found = gpu.allocations.upper_bound(address);
  if (found == gpu.allocations.begin()) return {};
  --found;
  return {found->first, found->second};
}

Result add_allocation(void* pointer, size_t size) {
  const std::lock_guard lock(gpu.mutex);
  if (!gpu.allocations.emplace(reinterpret_cast<uint64_t>(pointer), size).second)
    return Result::invalid_value;
  gpu.allocated += size;
  return Result::success;
}

Result remove_allocation(void* pointer) {
  const std::lock_guard lock(gpu.mutex);
  auto allocation = gpu.allocations.extract(reinterpret_cast<uint64_t>(pointer));
  if (!allocation) return Result::invalid_value;
  gpu.allocated -= allocation.mapped();
  return Result::success;
}

size_t free_memory() {
  const std::lock_guard lock(gpu.mutex);
  return kMemory - std::min(gpu.allocated, kMemory);
}

template <class T = void>
T* host(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Empty if the launch is not valid.
std::function<void()> prepare(const KernelNode& node) {
  const sm90::Module& module = node.function->executable->module;
  const auto [x, y, z] = node.grid;
  if (x - 1 >= INT32_MAX || y - 1 >= UINT16_MAX || z - 1 >= UINT16_MAX) return {};
  if (node.block[0] != module.threads || node.shared_bytes > node.function->max_shared_bytes) return {};
  if (align_up(module.registers, 8) * align_up(module.threads, 128) > 65536) return {};
  const auto* bytes = static_cast<const std::byte*>(node.parameters ? node.parameters[0] : nullptr);
  return [node, executable = node.function->executable,
          arguments = std::vector(bytes, bytes + module.argument_size)] {
    const std::lock_guard lock(gpu.running);
    simulator::run(*executable, {{node.grid[0], node.grid[1], node.grid[2]}, node.shared_bytes, arguments},
                   [](uint64_t address) { return find_allocation(address); });
  };
}

}  // namespace

struct OpaqueStream {
 public:
  OpaqueStream() = default;
  OpaqueStream(const OpaqueStream&) = delete;
  OpaqueStream& operator=(const OpaqueStream&) = delete;
  ~OpaqueStream() {
    push({});
    thread_.join();
  }

  Result add(std::function<void()> work) {
    if (state() != Result::success) return state();
    if (!work) return Result::invalid_value;
    push(std::move(work));
    return Result::success;
  }

  Result finish(bool block) {
    std::unique_lock lock(mutex_);
    if (block) changed_.wait(lock, [&] { return queue_.empty(); });
    return queue_.empty() || state() != Result::success ? state() : Result::not_ready;
  }

 private:
  void push(std::function<void()> work) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(work));
    changed_.notify_all();
  }

  // Empty work ends it.
  void serve() {
    std::unique_lock lock(mutex_);
    for (;; queue_.pop_front(), changed_.notify_all()) {
      changed_.wait(lock, [&] { return !queue_.empty(); });
      const std::function<void()>& work = queue_.front();
      if (!work) return;
      lock.unlock();
      try {
        if (gpu.fault == Result::success) work();
      } catch (const simulator::Fault& fault) {
        log_line(concat("simulated GPU: ", fault.what()));
        gpu.fault = Result::illegal_address;
      }
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  std::thread thread_{[this] { serve(); }};
};

namespace {

// Stores a result, in a call that needs no context.
template <class T>
Result give(T* place, std::type_identity_t<T> value) {
  *place = value;
  return Result::success;
}

template <class T>
Result create(T** place) {
  return state() != Result::success ? state() : give(place, new T());
}

template <class T>
Result destroy(T* object) {
  delete object;
  return Result::success;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define TESSERA_DECLARE(member, symbol, parameters) Result symbol parameters;
TESSERA_CUDA_FUNCTIONS(TESSERA_DECLARE)

Result cuInit(unsigned) { return Result::success; }
Result cuGetErrorString(Result, const char** text) { return give(text, "an error of the simulated GPU"); }
Result cuDeviceGetCount(int* count) { return give(count, 1); }
Result cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
Result cuDeviceTotalMem_v2(size_t* bytes, int) { return give(bytes, kMemory); }

Result cuDeviceGetName(char* name, int size, int) {
  std::strncpy(name, "SM90 simulator", size);
  return Result::success;
}

Result cuDeviceGetUuid_v2(uint8_t* uuid, int) {
  std::fill_n(uuid, 16, 90);
  return Result::success;
}

Result cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int) {
  switch (attribute) {
    case DeviceAttribute::multiprocessors: return give(value, 132);
    case DeviceAttribute::threads_per_multiprocessor: return give(value, 2048);
    case DeviceAttribute::major_version: return give(value, 9);
    case DeviceAttribute::shared_memory_per_block: return give(value, kSharedMemory);
    default: return give(value, 0);
  }
}

Result cuDevicePrimaryCtxRetain(Context* context, int) {
  ++gpu.references;
  return give(context, reinterpret_cast<Context>(&gpu));
}

Result cuDevicePrimaryCtxRelease_v2(int) {
  if (--gpu.references == 0) gpu.fault = Result::success;
  return Result::success;
}

Result cuDevicePrimaryCtxGetState(int, unsigned*, int* active) { return give(active, gpu.references > 0); }
Result cuCtxPushCurrent_v2(Context) { return give(&context_depth, context_depth + 1); }
Result cuCtxPopCurrent_v2(Context*) { return give(&context_depth, context_depth - 1); }

Result cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = free_memory();
  *total = kMemory;
  return state();
}

Result cuMemHostAlloc(void** pointer, size_t size, unsigned) {
  if (state() != Result::success) return state();
  if (size == 0) return Result::invalid_value;
  *pointer = size <= free_memory() ? std::aligned_alloc(kGranule, align_up(size, kGranule)) : nullptr;
  return *pointer ? add_allocation(*pointer, align_up(size, kGranule)) : Result::out_of_memory;
}

Result cuMemFreeHost(void* pointer) {
  const Result result = remove_allocation(pointer);
  if (result == Result::success) std::free(pointer);
  return result;
}

Result cuMemAlloc_v2(uint64_t* address, size_t size) {
  void* pointer = nullptr;
  const Result result = cuMemHostAlloc(&pointer, size, 0);
  *address = reinterpret_cast<uint64_t>(pointer);
  return result;
}

Result cuMemFree_v2(uint64_t address) { return cuMemFreeHost(host(address)); }
Result cuMemHostUnregister(void* pointer) { return remove_allocation(pointer); }

Result cuMemHostRegister_v2(void* pointer, size_t size, unsigned) {
  return state() != Result::success ? state() : add_allocation(pointer, size);
}

Result cuMemHostGetDevicePointer_v2(uint64_t* address, void* pointer, unsigned) {
  return give(address, reinterpret_cast<uint64_t>(pointer));
}

// An ELF image says where it ends, so the call has no size.
Result cuModuleLoadData(Module* module, const void* image) try {
  if (state() != Result::success) return state();
  auto executable = std::make_shared<simulator::Executable>(
      sm90::read_elf({static_cast<const std::byte*>(image), INT32_MAX}));
  return give(module, new OpaqueModule{{std::move(executable)}});
} catch (const std::exception& error) {
  log_line(concat("simulated GPU: ", error.what()));
  return Result::invalid_value;
}

Result cuModuleUnload(Module module) { return destroy(module); }
Result cuModuleGetFunction(Function* function, Module module, const char*) {
  return give(function, &module->main);
}

Result cuFuncSetAttribute(Function function, int attribute, int value) {
  if (attribute != kMaxDynamicSharedMemory || value > kSharedMemory) return Result::invalid_value;
  return give(&function->max_shared_bytes, value);
}

Result cuStreamCreate(Stream* stream, unsigned) { return create(stream); }
Result cuStreamDestroy_v2(Stream stream) { return destroy(stream); }
Result cuStreamQuery(Stream stream) { return stream->finish(false); }
Result cuStreamSynchronize(Stream stream) { return stream->finish(true); }

Result cuStreamWriteValue64_v2(Stream stream, uint64_t address, uint64_t value, unsigned) {
  return stream->add([=] { std::atomic_ref(*host<uint64_t>(address)) = value; });
}

Result cuStreamWaitValue32_v2(Stream stream, uint64_t address, uint32_t value, unsigned) {
  return stream->add([=] {
    while (std::atomic_ref(*host<uint32_t>(address)) != value) std::this_thread::yield();
  });
}

Result cuMemcpyAsync(uint64_t to, uint64_t from, size_t size, Stream stream) {
  return stream->add([=] { std::memcpy(host(to), host(from), size); });
}

Result cuLaunchKernel(Function function, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned,
                      unsigned, unsigned shared_bytes, Stream stream, void** parameters, void**) {
  return stream->add(prepare({function, {x, y, z}, {threads, 1, 1}, shared_bytes, parameters}));
}

Result cuGraphCreate(Graph* graph, unsigned) { return create(graph); }
Result cuGraphDestroy(Graph graph) { return destroy(graph); }
Result cuGraphExecDestroy(GraphExec executable) { return destroy(executable); }

Result cuGraphAddKernelNode_v2(GraphNode* node, Graph graph, const GraphNode* after, size_t count,
                               const KernelNode* kernel) {
  size_t level = 0;
  for (GraphNode earlier : std::span(after, count)) level = std::max(level, earlier->level + 1);
  *node = &graph->nodes.emplace_back(OpaqueGraphNode{prepare(*kernel), graph->nodes.size(), level});
  return (*node)->launch ? state() : Result::invalid_value;
}

Result cuGraphInstantiateWithFlags(GraphExec* executable, Graph graph, unsigned long long) {
  return give(executable, new OpaqueGraphExec{*graph});
}

Result cuGraphExecKernelNodeSetParams_v2(GraphExec executable, GraphNode node, const KernelNode* kernel) {
  executable->nodes[node->index].launch = prepare(*kernel);
  return executable->nodes[node->index].launch ? state() : Result::invalid_value;
}

// Nodes that may run in either order run backwards, which shows up a missing edge.
Result cuGraphLaunch(GraphExec executable, Stream stream) {
  std::vector nodes(executable->nodes.rbegin(), executable->nodes.rend());
  std::stable_sort(nodes.begin(), nodes.end(),
                   [](const auto& a, const auto& b) { return a.level < b.level; });
  return stream->add([nodes = std::move(nodes)] {
    for (const OpaqueGraphNode& node : nodes) node.launch();
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace tessera::hopper::cuda
