// Runs command lists on the host, a command at a time, each spread over the pool.
#pragma once

#include <atomic>
#include <vector>

#include "device/commands.h"
#include "device/cpu/thread_pool.h"

namespace tessera::cpu {

uint64_t timestamp();

// For one thread at a time.
class Executor {
 public:
  explicit Executor(ThreadPool& pool) : pool_(pool) {}

  void run(const device::CommandList& list);
  // From any thread: stop waiting for events that the application never set.
  void abandon_waits() { abandoned_ = true; }

 private:
  void dispatch(const device::Program& program, const std::byte* arguments,
                const std::array<uint32_t, 3>& grid);
  void for_each_block(uint64_t size, FunctionRef<void(uint64_t begin, uint64_t end)> work);

  void execute(const device::Dispatch& command, const std::byte* data);
  void execute(const device::IndirectDispatch& command, const std::byte* data);
  void execute(const device::Copy& command, const std::byte* data);
  void execute(const device::Fill& command, const std::byte* data);
  void execute(const device::Update& command, const std::byte* data);
  void execute(const device::Timestamp& command, const std::byte* data);
  void execute(const device::WaitForHost& command, const std::byte* data);
  void execute(const device::Barrier&, const std::byte*) {}

  ThreadPool& pool_;
  Scratch scratch_;
  ItemCost block_cost_;
  std::vector<std::byte> indirect_arguments_;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace tessera::cpu
