// Feeds command lists to a stream, and watches a word that the stream writes after each submission.
#include "device/hopper/queue.h"

#include <algorithm>
#include <cstring>

namespace tessera::hopper {
namespace {

using namespace std::chrono_literals;
using cuda::Gpu;

// From this size the copy engines beat a kernel across PCIe, and leaving the graph costs little beside it.
constexpr uint64_t kLargeCopy = 4 << 20;
// A wait spins at first, and then sleeps for a small part of the time that it has already taken.
constexpr auto kSpinTime = 4ms;
constexpr int kSleepDivisor = 128;
constexpr auto kLongestSleep = 2ms;
constexpr auto kHealthInterval = 1ms;

bool needs_feeder(const device::CommandList* list) {
  return std::any_of(list->commands.begin(), list->commands.end(), [](const device::Command& command) {
    return std::holds_alternative<device::IndirectDispatch>(command);
  });
}

}  // namespace

HopperQueue::HopperQueue(HopperDevice& device)
    : gpu_(device.gpu),
      use_graphs_(device.use_graphs),
      mailbox_(device.allocate(sizeof(Mailbox), kHostHeap)),
      stream_(gpu_.new_stream()),
      graphs_(gpu_),
      batch_(device) {
  mailbox() = {};
}

HopperQueue::~HopperQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (feeder_.joinable()) feeder_.join();
  const Gpu::Scope scope(gpu_);
  gpu_.synchronize(stream_.get());
}

uint64_t HopperQueue::submit(std::span<const device::CommandList* const> lists) {
  std::unique_lock lock(mutex_);
  if (failure_) throw device::Error(*failure_);
  if (deferred_.empty() && std::none_of(lists.begin(), lists.end(), needs_feeder)) {
    lock.unlock();
    feed(lists);
  } else {
    if (!feeder_.joinable()) feeder_ = std::thread([this] { feed_deferred(); });
    deferred_.emplace_back(lists.begin(), lists.end());
    wake_.notify_one();
  }
  return ++submitted_;
}

void HopperQueue::feed_deferred() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    wake_.wait(lock, [&] { return stopping_ || !deferred_.empty(); });
    if (deferred_.empty()) return;
    const std::span lists(deferred_.front());
    lock.unlock();
    try {
      feed(lists);
      lock.lock();
    } catch (const std::exception& error) {
      lock.lock();
      failure_.emplace(device::Error::Kind::lost, error.what());
    }
    deferred_.pop_front();
  }
}

void HopperQueue::feed(std::span<const device::CommandList* const> lists) {
  const Gpu::Scope scope(gpu_);
  batch_.clear();
  may_repeat_ = std::none_of(lists.begin(), lists.end(), [](const auto* list) { return list->one_time; });
  for (const device::CommandList* list : lists) {
    list_ = list;
    for (const device::Command& command : list->commands) {
      std::visit([this](const auto& which) { run(which); }, command);
    }
    batch_.add_barrier();
  }
  flush();
  gpu_.check(gpu_.write_value(stream_.get(), mailbox_->address() + offsetof(Mailbox, completed), fed_ + 1, 0),
             "ending a submission");
  ++fed_;
}

void HopperQueue::flush() {
  if (use_graphs_) {
    graphs_.launch(batch_.contents(), may_repeat_, stream_.get());
  } else {
    launch_each(gpu_, batch_.contents(), stream_.get());
  }
  batch_.clear();
}

void HopperQueue::run(const device::Dispatch& dispatch) {
  batch_.add(*dispatch.program, dispatch.groups, list_->data.data() + dispatch.arguments);
}

void HopperQueue::run(const device::IndirectDispatch& dispatch) {
  std::array<uint32_t, 3> groups{};
  batch_.add(device::Copy{
      {mailbox_->address() + offsetof(Mailbox, groups)}, {dispatch.groups_address}, sizeof groups});
  flush();
  gpu_.check(gpu_.synchronize(stream_.get()), "running commands");
  groups = mailbox().groups;
  if (groups[0] == 0 || groups[1] == 0 || groups[2] == 0) return;
  std::byte* arguments = batch_.add(*dispatch.program, groups, list_->data.data() + dispatch.arguments);
  if (const auto offset = dispatch.program->group_count_offset()) {
    std::memcpy(arguments + *offset, groups.data(), sizeof groups);
  }
}

void HopperQueue::run(const device::Copy& copy) {
  if (copy.rows > 1 || copy.slices > 1 || copy.row_size < kLargeCopy) return batch_.add(copy);
  flush();
  gpu_.check(gpu_.copy(copy.to.address, copy.from.address, copy.row_size, stream_.get()), "copying memory");
}

void HopperQueue::run(const device::WaitForHost& wait) {
  flush();
  gpu_.check(gpu_.wait_for_value(stream_.get(), wait.address, 1, cuda::kWaitUntilEqual),
             "waiting for an event");
}

bool HopperQueue::wait(uint64_t serial, device::Deadline deadline) {
  const std::atomic_ref completed(mailbox().completed);
  const device::Deadline start = device::Clock::now();
  for (device::Deadline checked = start; completed.load(std::memory_order_acquire) < serial;) {
    const device::Deadline now = device::Clock::now();
    if (now >= deadline || now - checked > kHealthInterval) {
      check_health();
      checked = now;
    }
    if (now >= deadline) return false;
    if (now - start < kSpinTime) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(
          std::min<device::Clock::duration>((now - start) / kSleepDivisor, kLongestSleep));
    }
  }
  return true;
}

// After a fault the stream writes nothing more.
void HopperQueue::check_health() {
  {
    const std::lock_guard lock(mutex_);
    if (failure_) throw device::Error(*failure_);
  }
  const Gpu::Scope scope(gpu_);
  const cuda::Result state = gpu_.query_stream(stream_.get());
  try {
    if (state != cuda::Result::not_ready) gpu_.check(state, "the GPU faulted");
  } catch (const device::Error& error) {
    // The feeder may not have noticed yet, and the next submission must fail.
    const std::lock_guard lock(mutex_);
    failure_.emplace(error);
    throw;
  }
}

}  // namespace tessera::hopper
