#include "device/cpu/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "device/device.h"
#include "util/bits.h"

namespace tessera::cpu {

Pages::Pages(size_t size) {
  constexpr size_t kHugePage = size_t{2} << 20;
  size = align_up(std::max<size_t>(size, 1), static_cast<size_t>(sysconf(_SC_PAGESIZE)));
  const size_t slack = size >= kHugePage ? kHugePage : 0;
  void* mapping = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  auto* start = static_cast<std::byte*>(mapping);
  if (slack != 0) {
    const size_t head = (0 - reinterpret_cast<uintptr_t>(start)) % kHugePage;
    if (head != 0) munmap(start, head);
    start += head;
    munmap(start + size, slack - head);
    madvise(start, size, MADV_HUGEPAGE);
  }
  bytes_ = {start, size};
}

Pages::~Pages() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Pages Pages::with_code(std::span<const std::byte> code) {
  Pages pages(code.size());
  std::ranges::copy(code, pages.data());
  if (mprotect(pages.data(), pages.size(), PROT_READ | PROT_EXEC) != 0) {
    throw device::Error(device::Error::Kind::initialization,
                        "the system refuses executable memory; TESSERA_CPU_ISA=interp needs none");
  }
  return pages;
}

}  // namespace tessera::cpu
