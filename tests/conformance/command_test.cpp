// Dispatches of every kind, buffer transfers, and memory.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cstdlib>
#include <memory>
#include <numeric>

#include "conformance/create.h"

namespace tessera::conformance {
namespace {

// Each workgroup adds its ID to words 0 to 2, and stores the counts after them.
constexpr char kGrid[] = R"(BUFFER(0, uint, words);
  void main() {
    for (int i = 0; i < 3; ++i) {
      atomicAdd(words[i], gl_WorkGroupID[i]);
      atomicMax(words[3 + i], gl_NumWorkGroups[i]);
    }
  })";

Pipeline make_pipeline(std::string_view source, const Descriptor& descriptor,
                       VkPipelineCreateFlags flags = 0) {
  return {device(), {.spirv = to_spirv(source), .descriptors = {&descriptor, 1}, .flags = flags}};
}

CASE("command.dispatch.base") {
  const Buffer words = make_buffer(std::vector<uint32_t>(6));
  const Pipeline pipeline = make_pipeline(kGrid, words.storage(), VK_PIPELINE_CREATE_DISPATCH_BASE_BIT);
  device().execute([&](VkCommandBuffer c) {
    pipeline.bind(c);
    vkCmdDispatchBase(c, 10, 20, 30, 3, 2, 1);
    vkCmdDispatch(c, 0, 5, 5);
  });
  expect_equal(words.read<uint32_t>(), {66, 123, 180, 3, 2, 1});
}

CASE("command.dispatch.indirect") {
  const Buffer words = make_buffer(std::vector<uint32_t>(6)), counts = make_buffer(std::vector<uint32_t>(7));
  const Pipeline pipeline = make_pipeline(kGrid, words.storage());
  device().execute([&](VkCommandBuffer c) {
    const uint32_t written[] = {7, 5, 3, 9, 0, 9};
    vkCmdUpdateBuffer(c, counts.handle(), 4, sizeof(written), written);
    barrier(c);
    pipeline.bind(c);
    vkCmdDispatchIndirect(c, counts.handle(), 4);
    vkCmdDispatchIndirect(c, counts.handle(), 16);
  });
  expect_equal(words.read<uint32_t>(), {315, 210, 105, 7, 5, 3});
}

CASE("command.dispatch.ignores_the_hosts_rounding_mode") {
  std::vector<float> values{1, 0x1p-30F};
  const std::vector<uint32_t> spirv =
      to_spirv("BUFFER(0, float, values); void main() { values[0] += values[1]; }");
  std::fesetround(FE_UPWARD);
  run(spirv, {values});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(values[0], 1);
}

CASE("command.secondary.runs_in_place") {
  const Buffer value = make_buffer<uint32_t>({1});
  const Pipeline pipeline = make_pipeline(R"(BUFFER(0, uint, value);
    layout(push_constant) uniform P { uint digit; };
    void main() { value[0] = value[0] * 10 + digit; })",
                                          value.storage());
  const auto pool = CREATE(CommandPool, device().handle(), .queueFamilyIndex = device().queue_family());
  const VkCommandBufferAllocateInfo allocation{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                               pool.get(), VK_COMMAND_BUFFER_LEVEL_SECONDARY, 1};
  VkCommandBuffer secondary{};
  vkAllocateCommandBuffers(device().handle(), &allocation, &secondary);
  const VkCommandBufferInheritanceInfo inheritance{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                       VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, &inheritance};
  auto append = [&](VkCommandBuffer c, uint32_t digit) {
    barrier(c);
    pipeline.dispatch(c, {}, std::vector<Word>{digit});
  };
  vkBeginCommandBuffer(secondary, &begin);
  append(secondary, 3);
  vkEndCommandBuffer(secondary);
  device().execute([&](VkCommandBuffer c) {
    append(c, 2);
    vkCmdExecuteCommands(c, 1, &secondary);
    append(c, 4);
    vkCmdExecuteCommands(c, 1, &secondary);
  });
  expect_equal(value.read<uint32_t>(), {12343});
}

// Large enough to be shared between threads, and aligned to nothing.
CASE("command.transfer.fill_and_copy") {
  std::vector<uint8_t> bytes = random_values<uint8_t>(3'000'003, 0, 255);
  const Buffer source = make_buffer(bytes), target(device(), bytes.size());
  device().execute([&](VkCommandBuffer c) {
    vkCmdFillBuffer(c, source.handle(), 1'000'004, VK_WHOLE_SIZE, 0x04030201);
    barrier(c);
    const VkBufferCopy regions[] = {{5, 0, bytes.size() - 5}, {0, bytes.size() - 5, 5}};
    vkCmdCopyBuffer(c, source.handle(), target.handle(), 2, regions);
  });
  for (size_t i = 1'000'004; i < 3'000'000; ++i) bytes[i] = i % 4 + 1;
  std::rotate(bytes.begin(), bytes.begin() + 5, bytes.end());
  EXPECT_TRUE(target.read<uint8_t>() == bytes);
}

CASE("memory.host_pointer.is_used_in_place") {
  device().require("VK_EXT_external_memory_host");
  constexpr auto kType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT;
  const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const std::unique_ptr<uint32_t[], void (*)(void*)> words(
      static_cast<uint32_t*>(std::aligned_alloc(size, size)), std::free);
  words[0] = 20;
  VkMemoryHostPointerPropertiesEXT properties{VK_STRUCTURE_TYPE_MEMORY_HOST_POINTER_PROPERTIES_EXT};
  EXTENSION(vkGetMemoryHostPointerPropertiesEXT)(device().handle(), kType, words.get(), &properties);
  const VkImportMemoryHostPointerInfoEXT import{VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                                nullptr, kType, words.get()};
  const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &import, size,
                                  static_cast<uint32_t>(std::countr_zero(properties.memoryTypeBits))};
  const Owned<VkDeviceMemory, vkFreeMemory> memory(device().handle(), vkAllocateMemory, info,
                                                   "vkAllocateMemory");
  const VkExternalMemoryBufferCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                  nullptr, kType};
  const auto buffer = CREATE(Buffer, device().handle(), .pNext = &external, .size = size,
                             .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
  vkBindBufferMemory(device().handle(), buffer.get(), memory.get(), 0);
  run("BUFFER(0, uint, words); void main() { words[1] = words[0] + 1; }",
      {Descriptor{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, {buffer.get(), 0, size}}});
  EXPECT_EQ(words[1], 21);
}

// The pages that nothing touches cost nothing.
CASE("memory.storage_buffer.reaches_four_gibibytes") {
  constexpr uint32_t kSize = UINT32_MAX - 3;
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(device().physical(), &properties);
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(device().physical(), &memory);
  if (properties.limits.maxStorageBufferRange < kSize ||
      memory.memoryHeaps[0].size < 3 * uint64_t{kSize} / 2) {
    throw NotSupported("the device has no buffers that large");
  }
  const Buffer large(device(), kSize);
  device().execute([&](VkCommandBuffer c) { vkCmdFillBuffer(c, large.handle(), kSize - 128, 128, 5); });
  std::vector<uint32_t> results(32);
  run(R"(layout(local_size_x = 32) in;
         BUFFER(0, uint, large);
         BUFFER(1, uint, results);
         void main() {
           uint first = large.length() - 32;
           large[first + ID] += ID;
           barrier();
           results[ID] = large[first + (ID * 7 & 31)] + (first ^ 0x3fffffdf);
         })",
      {large.storage(), results});
  for (uint32_t i = 0; i < 32; ++i) EXPECT_EQ(results[i], 5 + i * 7 % 32);
}

CASE("memory.budget.follows_allocations") {
  device().require("VK_EXT_memory_budget");
  auto usage = [] {
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                                 &budget};
    vkGetPhysicalDeviceMemoryProperties2(device().physical(), &properties);
    return std::accumulate(std::begin(budget.heapUsage), std::end(budget.heapUsage), uint64_t{0});
  };
  const uint64_t before = usage();
  {
    const Buffer buffer(device(), 1 << 20);
    EXPECT_EQ(usage(), before + (1 << 20));
  }
  EXPECT_EQ(usage(), before);
}

CASE("memory.exhausted.is_an_error") {
  ignore_validation_errors();
  const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, UINT64_MAX - 100, 0};
  VkDeviceMemory memory{};
  EXPECT_EQ(vkAllocateMemory(device().handle(), &info, nullptr, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
}

}  // namespace
}  // namespace tessera::conformance
