// Timestamp queries, and calibrated timestamps.
#include <atomic>
#include <cstring>
#include <ctime>
#include <thread>

#include "vulkan/command_buffer.h"
#include "vulkan/device.h"
#include "vulkan/memory.h"
#include "vulkan/queue.h"

namespace tessera::vulkan {

// What device::Timestamp stores.
struct Query {
  uint64_t value;
  uint64_t available;
};

struct QueryPool : Object {
  QueryPool(Device& device, uint32_t count) : block(device, count * sizeof(Query)) {}
  Query& query(uint32_t index) const { return reinterpret_cast<Query*>(block.host)[index]; }
  uint64_t address(uint32_t index) const { return block.address + index * sizeof(Query); }
  SharedBlock block;
};

namespace {

size_t result_size(VkQueryResultFlags flags) {
  return flags & VK_QUERY_RESULT_64_BIT ? sizeof(uint64_t) : sizeof(uint32_t);
}

bool is_available(Query& query) {
  return std::atomic_ref(query.available).load(std::memory_order_acquire) != 0;
}

void wait_until_available(Device& device, Query& query) {
  while (!is_available(query)) {
    // A fault shows only to those who ask a queue.
    for (const auto& queue : device.queues) queue->poll_latest();
    device.throw_if_lost();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

uint64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

}  // namespace

VkResult create_query_pool(Device* device, const VkQueryPoolCreateInfo* info,
                           const VkAllocationCallbacks* callbacks, VkQueryPool* pool) {
  return device->create<QueryPool>(callbacks, pool, *device, info->queryCount);
}

void destroy_query_pool(Device* device, QueryPool* pool, const VkAllocationCallbacks* callbacks) {
  device->destroy(callbacks, pool);
}

void reset_query_pool(Device*, QueryPool* pool, uint32_t first, uint32_t count) {
  std::fill_n(&pool->query(first), count, Query{});
}

VkResult get_query_pool_results(Device* device, QueryPool* pool, uint32_t first, uint32_t count, size_t,
                                void* data, VkDeviceSize stride, VkQueryResultFlags flags) {
  device->throw_if_lost();
  const size_t size = result_size(flags);
  VkResult result = VK_SUCCESS;
  for (uint32_t i = 0; i < count; ++i) {
    Query& query = pool->query(first + i);
    if (flags & VK_QUERY_RESULT_WAIT_BIT) wait_until_available(*device, query);
    const uint64_t available = is_available(query);
    std::byte* to = static_cast<std::byte*>(data) + i * stride;
    if (available) std::memcpy(to, &query.value, size);
    if (!available) result = VK_NOT_READY;
    if (flags & VK_QUERY_RESULT_WITH_AVAILABILITY_BIT) std::memcpy(to + size, &available, size);
  }
  return result;
}

void cmd_reset_query_pool(CommandBuffer* buffer, QueryPool* pool, uint32_t first, uint32_t count) {
  if (count == 0) return;
  buffer->barrier();
  buffer->record(device::Fill{pool->address(first), count * sizeof(Query), {0}});
}

void cmd_write_timestamp2(CommandBuffer* buffer, VkPipelineStageFlags2, QueryPool* pool, uint32_t query) {
  buffer->record(device::Timestamp{pool->address(query)});
}

void cmd_write_timestamp(CommandBuffer* buffer, VkPipelineStageFlagBits stage, QueryPool* pool,
                         uint32_t query) {
  cmd_write_timestamp2(buffer, stage, pool, query);
}

void cmd_copy_query_pool_results(CommandBuffer* buffer, QueryPool* pool, uint32_t first, uint32_t count,
                                 Buffer* target, VkDeviceSize offset, VkDeviceSize stride,
                                 VkQueryResultFlags flags) {
  if (count == 0) return;
  const size_t size = result_size(flags);
  auto copy_member = [&](size_t member, size_t place) {
    buffer->record(device::Copy{{target->address + offset + place, stride},
                                {pool->address(first) + member, sizeof(Query)},
                                size,
                                count});
  };
  buffer->barrier();
  copy_member(offsetof(Query, value), 0);
  if (flags & VK_QUERY_RESULT_WITH_AVAILABILITY_BIT) copy_member(offsetof(Query, available), size);
}

VkResult get_physical_device_calibrateable_time_domains(PhysicalDevice*, uint32_t* count,
                                                        VkTimeDomainKHR* domains) {
  constexpr VkTimeDomainKHR kDomains[] = {VK_TIME_DOMAIN_DEVICE_KHR, VK_TIME_DOMAIN_CLOCK_MONOTONIC_KHR,
                                          VK_TIME_DOMAIN_CLOCK_MONOTONIC_RAW_KHR};
  return enumerate(std::size(kDomains), count, domains,
                   [&](VkTimeDomainKHR& domain, uint32_t i) { domain = kDomains[i]; });
}

VkResult get_calibrated_timestamps(Device* device, uint32_t count, const VkCalibratedTimestampInfoKHR* infos,
                                   uint64_t* timestamps, uint64_t* deviation) {
  const uint64_t start = read_clock(CLOCK_MONOTONIC_RAW);
  for (uint32_t i = 0; i < count; ++i) {
    const VkTimeDomainKHR domain = infos[i].timeDomain;
    timestamps[i] = domain == VK_TIME_DOMAIN_DEVICE_KHR
                        ? device->hardware->timestamp()
                        : read_clock(domain == VK_TIME_DOMAIN_CLOCK_MONOTONIC_KHR ? CLOCK_MONOTONIC
                                                                                  : CLOCK_MONOTONIC_RAW);
  }
  *deviation = read_clock(CLOCK_MONOTONIC_RAW) - start + 1;
  return VK_SUCCESS;
}

}  // namespace tessera::vulkan
