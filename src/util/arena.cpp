#include "util/arena.h"

#include <algorithm>

namespace tessera {

void Arena::grow(size_t size) {
  constexpr size_t kChunkSize = size_t{64} << 10;
  const size_t chunk_size = std::max(size, kChunkSize);
  next_ = chunks_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(chunk_size)).get();
  left_ = chunk_size;
}

}  // namespace tessera
