// The driver as a guest in a process: allocation failures, leaks, and many threads at once.
// These cases make their own instances, without the validation layer.
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "conformance/create.h"

namespace tessera::conformance {
namespace {

const std::vector<uint32_t>& increment_shader() {
  static const std::vector<uint32_t> spirv =
      to_spirv("BUFFER(0, uint, words); void main() { atomicAdd(words[0], 1); }");
  return spirv;
}

// Everything that one dispatch needs, each object made with the given callbacks.
class Session {
 public:
  static constexpr uint32_t kGroups = 16;

  Session(VkPhysicalDevice physical, const VkAllocationCallbacks* callbacks)
      : physical_(physical), callbacks_(callbacks) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    for (; !cleanups_.empty(); cleanups_.pop_back()) cleanups_.back()();
  }

  VkDevice create_device(uint32_t queues) {
    const std::vector<float> priorities(queues, 1);
    const VkDeviceQueueCreateInfo family{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, queues, priorities.data()};
    const VkPhysicalDeviceVulkan12Features features{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .timelineSemaphore = VK_TRUE};
    const VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &family};
    check(vkCreateDevice(physical_, &info, callbacks_, &device_), "vkCreateDevice");
    cleanups_.emplace_back([this] { vkDestroyDevice(device_, callbacks_); });
    return device_;
  }
  void use_device(VkDevice device) { device_ = device; }

  // Returns the counter that the dispatch raised from 0. With a semaphore, it runs as that semaphore's
  // `turn`th.
  uint32_t dispatch(uint32_t queue_index = 0, VkPipelineCache cache = {}, VkSemaphore semaphore = {},
                    uint64_t turn = 0) {
    uint32_t* counter = nullptr;
    VkCommandBuffer commands = record(make_counter(&counter), cache);
    VkFence fence = create(vkCreateFence, vkDestroyFence, typed(VkFenceCreateInfo{}));
    const uint64_t next = turn + 1;
    const uint32_t count = semaphore != nullptr;
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkTimelineSemaphoreSubmitInfo values{
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, count, &turn, count, &next};
    const VkSubmitInfo info{
        VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, count, &semaphore, &stage, 1, &commands, count, &semaphore};
    VkQueue queue{};
    vkGetDeviceQueue(device_, 0, queue_index, &queue);
    check(vkQueueSubmit(queue, 1, &info, fence), "vkQueueSubmit");
    check(vkWaitForFences(device_, 1, &fence, VK_TRUE, UINT64_MAX), "vkWaitForFences");
    return *counter;
  }

  template <class Info, class Handle>
  Handle create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const Info& info) {
    Handle handle{};
    check(make(device_, &info, callbacks_, &handle), "creating an object");
    cleanups_.emplace_back([=, this] { destroy(device_, handle, callbacks_); });
    return handle;
  }

 private:
  VkBuffer make_counter(uint32_t** mapped) {
    VkPhysicalDeviceMemoryProperties properties;
    vkGetPhysicalDeviceMemoryProperties(physical_, &properties);
    uint32_t type = 0;
    while (!(properties.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)) ++type;
    VkDeviceMemory memory =
        create(vkAllocateMemory, vkFreeMemory, {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, 256, type});
    VkBuffer buffer =
        create(vkCreateBuffer, vkDestroyBuffer,
               typed(VkBufferCreateInfo{.size = 4, .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT}));
    check(vkBindBufferMemory(device_, buffer, memory, 0), "vkBindBufferMemory");
    check(vkMapMemory(device_, memory, 0, 4, 0, reinterpret_cast<void**>(mapped)), "vkMapMemory");
    **mapped = 0;
    return buffer;
  }

  VkDescriptorSet make_set(VkDescriptorSetLayout layout, VkBuffer buffer) {
    const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    VkDescriptorPool pool =
        create(vkCreateDescriptorPool, vkDestroyDescriptorPool,
               typed(VkDescriptorPoolCreateInfo{.maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size}));
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool, 1,
                                           &layout};
    VkDescriptorSet set{};
    check(vkAllocateDescriptorSets(device_, &info, &set), "vkAllocateDescriptorSets");
    const VkDescriptorBufferInfo range{buffer, 0, VK_WHOLE_SIZE};
    const VkWriteDescriptorSet write{
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, 0, 0, 1, size.type, nullptr, &range};
    vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);
    return set;
  }

  VkPipeline make_pipeline(VkPipelineLayout layout, VkPipelineCache cache) {
    const std::vector<uint32_t>& spirv = increment_shader();
    VkShaderModule module =
        create(vkCreateShaderModule, vkDestroyShaderModule,
               typed(VkShaderModuleCreateInfo{.codeSize = spirv.size() * 4, .pCode = spirv.data()}));
    const VkComputePipelineCreateInfo info = pipeline_info(module, layout);
    VkPipeline pipeline{};
    check(vkCreateComputePipelines(device_, cache, 1, &info, callbacks_, &pipeline),
          "vkCreateComputePipelines");
    cleanups_.emplace_back([=, this] { vkDestroyPipeline(device_, pipeline, callbacks_); });
    return pipeline;
  }

  VkCommandBuffer record(VkBuffer buffer, VkPipelineCache cache) {
    const VkDescriptorSetLayoutBinding binding{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                               VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayout set_layout =
        create(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
               typed(VkDescriptorSetLayoutCreateInfo{.bindingCount = 1, .pBindings = &binding}));
    VkPipelineLayout layout =
        create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
               typed(VkPipelineLayoutCreateInfo{.setLayoutCount = 1, .pSetLayouts = &set_layout}));
    VkDescriptorSet set = make_set(set_layout, buffer);
    VkPipeline pipeline = make_pipeline(layout, cache);
    VkCommandPool pool = create(vkCreateCommandPool, vkDestroyCommandPool, typed(VkCommandPoolCreateInfo{}));
    const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool,
                                           VK_COMMAND_BUFFER_LEVEL_PRIMARY, 2};
    VkCommandBuffer commands[2];
    check(vkAllocateCommandBuffers(device_, &info, commands), "vkAllocateCommandBuffers");
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(commands[0], &begin), "vkBeginCommandBuffer");
    vkCmdBindPipeline(commands[0], VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands[0], VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, nullptr);
    vkCmdDispatch(commands[0], kGroups, 1, 1);
    check(vkEndCommandBuffer(commands[0]), "vkEndCommandBuffer");
    return commands[0];
  }

  VkPhysicalDevice physical_;
  const VkAllocationCallbacks* callbacks_;
  VkDevice device_{};
  std::vector<std::function<void()>> cleanups_;
};

// Grants a number of allocations, and refuses the rest.
struct Rationed {
  int left;
  int live = 0;
  int objects = 0;
  VkAllocationCallbacks callbacks{this, allocate, reallocate, release};

  static void* allocate(void* self, size_t size, size_t alignment, VkSystemAllocationScope scope) {
    auto& rationed = *static_cast<Rationed*>(self);
    if (rationed.left-- <= 0) return nullptr;
    ++rationed.live;
    rationed.objects += scope == VK_SYSTEM_ALLOCATION_SCOPE_OBJECT;
    return memalign(alignment, size);
  }
  static void* reallocate(void* self, void* memory, size_t size, size_t alignment,
                          VkSystemAllocationScope scope) {
    return memory ? std::realloc(memory, size) : allocate(self, size, alignment, scope);
  }
  static void release(void* self, void* memory) {
    static_cast<Rationed*>(self)->live -= memory != nullptr;
    std::free(memory);
  }
};

CASE("lifetime.allocation.each_failure_is_an_error_and_no_leak") {
  const Instance plain;
  VkPhysicalDevice physical = plain.choose_device();
  for (int granted = 0;; ++granted) {
    Rationed memory{granted};
    try {
      Session session(physical, &memory.callbacks);
      session.create_device(1);
      EXPECT_EQ(session.dispatch(), Session::kGroups);
    } catch (const Error& error) {
      EXPECT_EQ(error.result(), VK_ERROR_OUT_OF_HOST_MEMORY) << error.what();
    }
    ASSERT_EQ(memory.live, 0) << "after " << granted << " allocations";
    if (memory.left < 0) continue;
    EXPECT_GE(memory.objects, 12);
    break;
  }
}

size_t entries_in(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

size_t mappings() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);) ++count;
  return count;
}

// LIFETIME_CYCLES asks for a longer run.
CASE("lifetime.cycles.leave_nothing_behind") {
  const Instance plain;
  VkPhysicalDevice physical = plain.choose_device();
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(physical, &properties);
  if (properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU)
    throw NotSupported("libcuda's own resources would be counted");
  auto cycle = [&](int count) {
    for (int i = 0; i < count; ++i) {
      Session session(physical, nullptr);
      session.create_device(1);
      ASSERT_EQ(session.dispatch(), Session::kGroups);
    }
  };
  cycle(20);
  const size_t threads = entries_in("/proc/self/task"), files = entries_in("/proc/self/fd"),
               maps = mappings(), heap = mallinfo2().uordblks;
  const char* asked = std::getenv("LIFETIME_CYCLES");
  cycle(asked ? std::atoi(asked) : 200);
  // A joined thread lingers in /proc for a moment.
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_LE(entries_in("/proc/self/task"), threads);
  EXPECT_EQ(entries_in("/proc/self/fd"), files);
  EXPECT_LE(mappings(), maps + 50);
  EXPECT_LE(mallinfo2().uordblks, heap + 8192);
}

CASE("lifetime.threads.sleep_when_idle") {
  std::vector<uint32_t> count(1);
  run(increment_shader(), {count}, {.groups = {1000}});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 200);
}

std::string driver_path() {
  const Instance plain;
  const Device unwrapped(plain, plain.choose_device());
  Dl_info info{};
  dladdr(unwrapped.function<void*>("vkCmdDispatch"), &info);
  return info.dli_fname;
}

// As the loader does for each instance.
void load_use_and_unload(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  ASSERT_TRUE(library) << dlerror();
  const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vk_icdGetInstanceProcAddr"));
  VkInstance own{};
#define CALL(command) reinterpret_cast<PFN_##command>(find(own, #command))
  const VkInstanceCreateInfo info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
  ASSERT_EQ(CALL(vkCreateInstance)(&info, nullptr, &own), VK_SUCCESS);
  uint32_t count = 0;
  EXPECT_EQ(CALL(vkEnumeratePhysicalDevices)(own, &count, nullptr), VK_SUCCESS);
  CALL(vkDestroyInstance)(own, nullptr);
#undef CALL
  dlclose(library);
  ASSERT_FALSE(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD));
}

CASE("lifetime.library.unloads_and_leaves_no_memory") {
  const ScopedSettings only_the_cpu({"TESSERA_DEVICE=cpu"});
  // Under its own name the shared instance keeps it loaded.
  const std::string copy = concat(testing::TempDir(), "tessera-", getpid(), ".so");
  std::filesystem::copy_file(driver_path(), copy);
  for (int i = 0; i < 10; ++i) load_use_and_unload(copy);
  const size_t heap = mallinfo2().uordblks;
  for (int i = 0; i < 50; ++i) load_use_and_unload(copy);
  EXPECT_LE(mallinfo2().uordblks, heap + 8192);
  std::filesystem::remove(copy);
}

// Submissions take turns around the queues, so most are made before the signal that they wait for.
void run_on_every_queue(VkPhysicalDevice physical) {
  constexpr uint32_t kQueues = 4, kRounds = 10;
  Session owner(physical, nullptr);
  VkDevice device = owner.create_device(kQueues);
  VkPipelineCache cache =
      owner.create(vkCreatePipelineCache, vkDestroyPipelineCache, typed(VkPipelineCacheCreateInfo{}));
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphore turns =
      owner.create(vkCreateSemaphore, vkDestroySemaphore, typed(VkSemaphoreCreateInfo{.pNext = &type}));
  std::vector<std::jthread> threads;
  for (uint32_t queue = 0; queue < kQueues; ++queue) {
    threads.emplace_back([=] {
      for (uint32_t round = 0; round < kRounds; ++round) {
        Session session(physical, nullptr);
        session.use_device(device);
        EXPECT_EQ(session.dispatch(queue), Session::kGroups);
        EXPECT_EQ(session.dispatch(queue, cache, turns, round * kQueues + queue), Session::kGroups);
      }
    });
  }
  threads.clear();
  uint64_t value = 0;
  vkGetSemaphoreCounterValue(device, turns, &value);
  EXPECT_EQ(value, kQueues * kRounds);
}

CASE("lifetime.threads.share_queues_and_devices") {
  const Instance plain;
  VkPhysicalDevice physical = plain.choose_device();
  const std::jthread other_device([=] { run_on_every_queue(physical); });
  run_on_every_queue(physical);
}

}  // namespace
}  // namespace tessera::conformance
