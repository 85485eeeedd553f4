// The host's side of checked mode and debugPrintf: it reads what kernels have reported, once their work is
// done.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "tessera/kernel.h"
#include "vulkan/object.h"

namespace tessera::vulkan {

class SharedBlock;

// One shader's report buffer.
class ReportBuffer {
 public:
  ReportBuffer(Device& device, std::shared_ptr<const Kernel> kernel);
  ReportBuffer(const ReportBuffer&) = delete;
  ReportBuffer& operator=(const ReportBuffer&) = delete;
  ~ReportBuffer();

  BufferDescriptor descriptor() const;

 private:
  friend class Reports;

  Device& device_;
  std::shared_ptr<const Kernel> kernel_;
  std::unique_ptr<SharedBlock> block_;
  // What has been passed on so far.
  std::vector<bool> is_reported_;
  uint64_t dispatches_ = 0, matrix_operations_ = 0;
  uint32_t log_read_ = 0;
};

// All of a device's. Safe to call from many threads.
class Reports {
 public:
  explicit Reports(Instance& instance);

  void add(ReportBuffer& buffer);
  void remove(ReportBuffer& buffer) noexcept;

  // The buffers that checked shaders may reach by address.
  void add_range(const Buffer& buffer);
  void remove_range(const Buffer& buffer) noexcept;

  // Queues count their batches in and out. Completing one passes the reports on.
  void note_submitted();
  void note_completed(uint64_t batches);

 private:
  void publish_ranges();
  void read_counts(ReportBuffer& buffer);
  void read_faults(ReportBuffer& buffer);
  void read_log(ReportBuffer& buffer);
  void append_to_report_file(const std::string& line);

  Instance& instance_;
  std::string report_file_;

  std::mutex mutex_;
  uint64_t running_ = 0;
  std::vector<ReportBuffer*> buffers_;
  // A shader that is compiled again finds the same faults.
  std::set<std::string> reported_sites_;

  std::map<const Buffer*, AddressRange> ranges_;
  // Kernels read the last table, through `live_ranges_`. Running ones may still be reading the others.
  std::vector<std::vector<AddressRange>> tables_;
  std::atomic<const AddressRange*> live_ranges_ = nullptr;
};

}  // namespace tessera::vulkan
