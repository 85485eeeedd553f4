#include "device/cpu/executor.h"

#include <algorithm>
#include <cstring>
#include <cwchar>
#include <thread>

#include "device/cpu/program.h"
#include "util/bits.h"

namespace tessera::cpu {
namespace {

template <class T>
T* at(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

// `size` is a multiple of the pattern's.
void fill(std::byte* to, uint64_t size, const device::Fill& command) {
  const auto pattern = std::as_bytes(std::span(command.pattern.data(), command.pattern_words));
  if (std::ranges::count(pattern, pattern[0]) == std::ssize(pattern)) {
    std::memset(to, static_cast<int>(pattern[0]), size);
    return;
  }
  if (pattern.size() == sizeof(wchar_t)) {
    std::wmemset(reinterpret_cast<wchar_t*>(to), static_cast<wchar_t>(command.pattern[0]),
                 size / sizeof(wchar_t));
    return;
  }
  // Doubles what is there until it is as much as the first-level cache holds comfortably, then repeats that.
  constexpr uint64_t kLargestSource = 8 << 10;
  std::ranges::copy(pattern, to);
  for (uint64_t done = pattern.size(); done < size;) {
    const uint64_t more = std::min({done, kLargestSource, size - done});
    std::memcpy(to + done, to, more);
    done += more;
  }
}

}  // namespace

uint64_t timestamp() {
  return static_cast<uint64_t>(std::chrono::nanoseconds(device::Clock::now().time_since_epoch()).count());
}

void Executor::run(const device::CommandList& list) {
  for (const device::Command& command : list.commands) {
    std::visit([&](const auto& specific) { execute(specific, list.data.data()); }, command);
  }
}

void Executor::dispatch(const device::Program& program, const std::byte* arguments,
                        const std::array<uint32_t, 3>& grid) {
  const auto& loaded = static_cast<const Program&>(program);
  pool_.run(uint64_t{grid[0]} * grid[1] * grid[2], loaded.workgroup_cost, scratch_,
            [&](uint64_t begin, uint64_t end, Scratch& scratch) {
              loaded.run(arguments, grid, begin, end, scratch);
            });
}

void Executor::for_each_block(uint64_t size, FunctionRef<void(uint64_t begin, uint64_t end)> work) {
  constexpr uint64_t kBlock = 32 << 10;
  pool_.run(divide_up(size, kBlock), block_cost_, scratch_, [&](uint64_t begin, uint64_t end, Scratch&) {
    work(begin * kBlock, std::min(end * kBlock, size));
  });
}

void Executor::execute(const device::Dispatch& command, const std::byte* data) {
  dispatch(*command.program, data + command.arguments, command.groups);
}

void Executor::execute(const device::IndirectDispatch& command, const std::byte* data) {
  std::array<uint32_t, 3> grid{};
  std::memcpy(&grid, at<void>(command.groups_address), sizeof(grid));
  if (std::ranges::min(grid) == 0) return;
  indirect_arguments_.assign(
      data + command.arguments,
      data + command.arguments + align_up(command.program->kernel().argument_size, 16));
  if (const auto offset = command.program->group_count_offset())
    std::memcpy(&indirect_arguments_[*offset], &grid, sizeof(grid));
  dispatch(*command.program, indirect_arguments_.data(), grid);
}

void Executor::execute(const device::Copy& command, const std::byte*) {
  for_each_block(command.size(),
                 [&](uint64_t begin, uint64_t end) { device::copy_on_host(command, begin, end); });
}

void Executor::execute(const device::Fill& command, const std::byte*) {
  // This may be an event, which the host reads at any time.
  if (command.size == sizeof(uint32_t))
    return std::atomic_ref(*at<uint32_t>(command.address)).store(command.pattern[0]);
  for_each_block(command.size, [&](uint64_t begin, uint64_t end) {
    fill(at<std::byte>(command.address + begin), end - begin, command);
  });
}

void Executor::execute(const device::Update& command, const std::byte* data) {
  std::memcpy(at<void>(command.address), data + command.data, command.size);
}

void Executor::execute(const device::Timestamp& command, const std::byte*) {
  auto* words = at<uint64_t>(command.address);
  words[0] = timestamp();
  std::atomic_ref(words[1]).store(1, std::memory_order_release);
}

void Executor::execute(const device::WaitForHost& command, const std::byte*) {
  while (std::atomic_ref(*at<uint32_t>(command.address)) != 1 && !abandoned_)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

}  // namespace tessera::cpu
