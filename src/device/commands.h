// Recorded work, in a form that every device runs. Addresses are the device's own.
//
// Commands with no Barrier between them may overlap. Each list ends with an implied one.
// Events and queries are words in host-visible memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

namespace tessera::device {

class Program;

struct Dispatch {
  const Program* program;
  size_t arguments;                // where its argument block starts in CommandList::data
  std::array<uint32_t, 3> groups;  // none is 0
};

// The device reads the three counts (any may be 0), and stores them at Program::group_count_offset().
struct IndirectDispatch {
  const Program* program;
  size_t arguments;
  uint64_t groups_address;
};

// `slices` × `rows` runs of `row_size` bytes. A pitch matters only where its count exceeds 1.
struct Copy {
  struct Side {
    uint64_t address;
    uint64_t row_pitch = 0;
    uint64_t slice_pitch = 0;
  };
  Side to, from;
  uint64_t row_size;
  uint32_t rows = 1;
  uint32_t slices = 1;

  uint64_t size() const { return row_size * rows * slices; }
};

// Does bytes [begin, end) of a copy whose addresses are the host's.
void copy_on_host(const Copy& copy, uint64_t begin, uint64_t end);

// Repeats a pattern of 1, 2 or 4 words. The address and the size are multiples of the pattern's size.
struct Fill {
  uint64_t address;
  uint64_t size;
  std::array<uint32_t, 4> pattern;
  uint32_t pattern_words = 1;
};

struct Update {
  uint64_t address;
  size_t data;  // in CommandList::data
  size_t size;
};

// Everything before it completes, and is visible to the host too, before anything after it starts.
struct Barrier {};

// Once everything before it is complete, stores Device::timestamp() and then a 1, as two uint64_t, in
// host-visible memory.
struct Timestamp {
  uint64_t address;
};

// A Barrier that also waits until a 32-bit word of host-visible memory, which the host will set, is 1.
struct WaitForHost {
  uint64_t address;
};

using Command = std::variant<Dispatch, IndirectDispatch, Copy, Fill, Update, Barrier, Timestamp, WaitForHost>;

struct CommandList {
  std::vector<Command> commands;
  std::vector<std::byte> data;  // each item is 16-byte aligned
  bool one_time = false;        // it will be submitted at most once
};

}  // namespace tessera::device
