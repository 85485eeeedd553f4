// A compiled shader, and what a device must provide to run it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tessera/reports.h"

namespace tessera {

enum class Isa : uint8_t { interp, avx2, avx512, sm90 };

// A kernel reads everything that varies between dispatches from one block of bytes: its arguments. The
// compiler lists what it needs there, so it never sees a pipeline layout and a statically indexed
// descriptor costs no indirection.
enum class ArgumentKind : uint8_t {
  group_count,     // uint32_t[3]
  group_base,      // uint32_t[3], added to the workgroup ID
  push_constants,  // `size` bytes, from byte `index` of the push constants
  buffer,          // BufferDescriptor of (set, binding, index)
  image,           // ImageDescriptor of (set, binding, index); texel buffers too
  sampler,         // SamplerDescriptor of (set, binding, index)
  buffer_table,    // DescriptorTable of (set, binding), for an index known only at run time
  image_table,     // likewise
  sampler_table,   // likewise
  report_buffer,   // BufferDescriptor of the log that debugPrintf and checked mode append to
  constant_data,   // uint64_t: where the device can read Kernel::constant_data, 16-byte aligned
};

struct Argument {
  ArgumentKind kind;
  uint32_t set = 0;
  uint32_t binding = 0;
  uint32_t index = 0;
  uint32_t offset = 0;  // in the argument block
  uint32_t size = 0;
};

// A null descriptor has size 0.
struct BufferDescriptor {
  uint64_t address;
  uint32_t size;
  uint32_t reserved;
};

// `count` descriptors, `stride` bytes apart, in memory that the device can read.
struct DescriptorTable {
  uint64_t address;
  uint32_t count;
  uint32_t stride;
};

struct Statistic {
  std::string name;
  uint64_t value = 0;
};

struct Kernel {
  std::string name;
  Isa isa = Isa::interp;
  // x86: position-independent code that starts with a CpuEntry. SM90: an ELF module whose kernel is
  // called "main" and takes the argument block as its one parameter. Interpreter: IR text.
  std::vector<std::byte> code;

  std::array<uint32_t, 3> workgroup_size{1, 1, 1};
  uint32_t subgroup_size = 0;
  // Invocations to launch along x for each workgroup (SM90).
  uint32_t launch_size = 0;
  // Bytes for each running workgroup. x86: all of its scratch. SM90: dynamic shared memory.
  uint32_t workgroup_memory = 0;

  std::vector<Argument> arguments;
  uint32_t argument_size = 0;
  std::vector<std::byte> constant_data;
  ReportLayout reports;

  std::vector<Statistic> statistics;
  // Filled in when CompileOptions::keep_text is set.
  std::string ir;
  std::string assembly;
};

// Runs `count` (at least 1) workgroups: (x, y, z), then x + 1 and so on, without the group base. `scratch`
// holds Kernel::workgroup_memory bytes and is 64-byte aligned. The caller sets MXCSR to its default.
using CpuEntry = void (*)(const std::byte* arguments, std::byte* scratch, uint32_t x, uint32_t y, uint32_t z,
                          uint32_t count);

}  // namespace tessera
