// The compiler's public interface: SPIR-V or IR text in, a kernel out. Safe to call from many threads.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tessera/kernel.h"
#include "tessera/target.h"

namespace tessera {

// A malformed module, or one that needs something unsupported. The message names the cause.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Specialization {
  uint32_t id;
  uint64_t bits;
};

// Dumps and stress switches.
struct DebugOptions {
  bool validate = false;   // the IR after each pass, each register allocation, and hazards
  bool spill = false;      // shrink the register files
  bool serialize = false;  // SM90: wait for every instruction
  bool time = false;       // print each pass's time to stderr
  // Called with the IR after each pass for which `wants_dump` holds.
  std::function<bool(std::string_view pass)> wants_dump;
  std::function<void(std::string_view pass, std::string_view ir)> dump;
};

struct CompileOptions {
  Target target;
  std::string entry_point = "main";
  std::vector<Specialization> specializations;
  uint32_t subgroup_size = 32;
  // Whether buffer accesses must be bounds-checked. The CPU targets always check.
  bool robust_buffers = false;
  // Whether workgroups may be dispatched from a base other than 0.
  bool dispatch_base = false;
  uint32_t max_shared_memory = 64 << 10;
  // Checked mode: the kernel records its faults in its report buffer. For the CPU targets.
  bool check = false;
  Emulation emulation;
  bool keep_text = false;
  DebugOptions debug;
};

// Both throw CompileError.
Kernel compile(std::span<const uint32_t> spirv, const CompileOptions& options);
Kernel compile_ir(std::string_view text, const CompileOptions& options);

}  // namespace tessera
