#include "vulkan/host_heap.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "util/bits.h"

namespace tessera::vulkan {
namespace {

// Eight sizes for each power of two, so that blocks of assorted sizes are still reused.
size_t size_class(size_t size) { return align_up(size, std::max<size_t>(32, std::bit_floor(size) / 8)); }

}  // namespace

HostBlock HostHeap::allocate(size_t size) {
  if (size == 0) return {};
  HostBlock& free_list = free_lists_[size_class(size)];
  HostBlock block = free_list;
  if (block.host) {
    std::memcpy(&free_list, block.host, sizeof(HostBlock));
  } else {
    block = carve(size_class(size));
  }
  block.size = size;
  std::memset(block.host, 0, size);
  return block;
}

HostBlock HostHeap::carve(size_t size) {
  auto chunk = std::ranges::find_if(chunks_, [&](const Chunk& c) { return c.size - c.used >= size; });
  if (chunk == chunks_.end()) {
    const size_t chunk_size = std::max(size, size_t{16} << (10 + std::min<size_t>(chunks_.size(), 10)));
    chunk = chunks_.insert(chunks_.end(), {device_.allocate(chunk_size, heap_), chunk_size, 0});
  }
  const size_t offset = chunk->used;
  chunk->used += size;
  return {chunk->memory->host() + offset, chunk->memory->address() + offset, size};
}

void HostHeap::free(const HostBlock& block) noexcept {
  if (!block.host) return;
  HostBlock& free_list = free_lists_.find(size_class(block.size))->second;
  std::memcpy(block.host, &free_list, sizeof(HostBlock));
  free_list = block;
}

void HostHeap::reset() {
  for (auto& [size, free_list] : free_lists_) free_list = {};
  for (Chunk& chunk : chunks_) chunk.used = 0;
}

}  // namespace tessera::vulkan
