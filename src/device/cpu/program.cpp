#include "device/cpu/program.h"

#include <fcntl.h>
#include <unistd.h>

#include <cfenv>
#include <cstdio>

#include "compiler/interp/interpreter.h"
#include "compiler/ir/text.h"
#include "util/text.h"

namespace tessera::cpu {
namespace {

// Rounds to nearest, keeps denormals and traps on nothing, for as long as it lives. An application's thread
// may be in any mode, and threads that it starts inherit that mode.
class DefaultFloatMode {
 public:
#ifdef __x86_64__
  DefaultFloatMode() : saved_(__builtin_ia32_stmxcsr()) {
    constexpr uint32_t kDefault = 0x1f80, kStatusFlags = 0x3f;
    if ((saved_ & ~kStatusFlags) != kDefault) __builtin_ia32_ldmxcsr(kDefault);
  }
  ~DefaultFloatMode() {
    if (__builtin_ia32_stmxcsr() != saved_) __builtin_ia32_ldmxcsr(saved_);
  }

 private:
  uint32_t saved_;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

void add_to_perf_map(const std::byte* code, const Kernel& kernel) {
  const int file = open(concat("/tmp/perf-", getpid(), ".map").c_str(),
                        O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (file < 0) return;
  dprintf(file, "%zx %zx %s\n", reinterpret_cast<size_t>(code), kernel.code.size(), kernel.name.c_str());
  close(file);
}

}  // namespace

Program::Program(std::shared_ptr<const Kernel> compiled, bool name_for_perf)
    : device::Program(std::move(compiled)) {
  const std::vector<std::byte>& code = kernel().code;
  constant_address_ = reinterpret_cast<uintptr_t>(kernel().constant_data.data());
  if (kernel().isa == Isa::interp) {
    interpreted_ =
        std::make_unique<ir::Shader>(ir::parse({reinterpret_cast<const char*>(code.data()), code.size()}));
    return;
  }
  code_ = Pages::with_code(code);
  if (name_for_perf) add_to_perf_map(code_.data(), kernel());
}

Program::~Program() = default;

void Program::run(const std::byte* arguments, const std::array<uint32_t, 3>& grid, uint64_t begin,
                  uint64_t end, Scratch& scratch) const {
  const DefaultFloatMode float_mode;
  std::byte* memory = scratch.reserve(kernel().workgroup_memory);
  const uint64_t row = begin / grid[0];
  auto x = static_cast<uint32_t>(begin % grid[0]), y = static_cast<uint32_t>(row % grid[1]),
       z = static_cast<uint32_t>(row / grid[1]);
  while (begin < end) {
    const auto count = static_cast<uint32_t>(std::min<uint64_t>(grid[0] - x, end - begin));
    if (interpreted_) {
      interp::run(*interpreted_, {.arguments = {arguments, kernel().argument_size}}, {x, y, z}, count);
    } else {
      reinterpret_cast<CpuEntry>(code_.data())(arguments, memory, x, y, z, count);
    }
    begin += count;
    x = 0;
    if (++y == grid[1]) {
      y = 0;
      ++z;
    }
  }
}

}  // namespace tessera::cpu
