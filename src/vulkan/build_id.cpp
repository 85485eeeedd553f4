#include "vulkan/build_id.h"

#include <link.h>

#include <algorithm>
#include <span>

#include "util/bits.h"

// The linker defines this at the start of the module's first segment.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier)

namespace tessera::vulkan {

std::array<uint8_t, 16> build_id() {
  std::array<uint8_t, 16> id{};
  const auto base = reinterpret_cast<uintptr_t>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(base + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    for (uintptr_t at = base + segment.p_vaddr; at < base + segment.p_vaddr + segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(at);
      const uintptr_t contents = at + sizeof(note) + align_up(note.n_namesz, 4);
      if (note.n_type == NT_GNU_BUILD_ID) {
        std::copy_n(reinterpret_cast<const uint8_t*>(contents), std::min<size_t>(note.n_descsz, id.size()),
                    id.begin());
      }
      at = contents + align_up(note.n_descsz, 4);
    }
  }
  return id;
}

}  // namespace tessera::vulkan
