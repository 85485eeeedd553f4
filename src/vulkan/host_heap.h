// Small pieces of memory that both the host and the device can reach: descriptors, events and the like.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "device/device.h"

namespace tessera::vulkan {

struct HostBlock {
  std::byte* host = nullptr;
  uint64_t address = 0;
  size_t size = 0;
};

// Not safe for several threads at once. It takes nothing from the device until it is first used.
class HostHeap {
 public:
  HostHeap(device::Device& device, uint32_t heap) : device_(device), heap_(heap) {}

  // Zeroed, and aligned to 16 bytes.
  HostBlock allocate(size_t size);
  void free(const HostBlock& block) noexcept;
  // Frees every block, and keeps the memory.
  void reset();

 private:
  struct Chunk {
    std::unique_ptr<device::Memory> memory;
    size_t size;
    size_t used;
  };

  HostBlock carve(size_t size);

  device::Device& device_;
  uint32_t heap_;
  std::vector<Chunk> chunks_;
  // By size. Each free block starts with the HostBlock of the next, so freeing allocates nothing.
  std::map<size_t, HostBlock> free_lists_;
};

}  // namespace tessera::vulkan
