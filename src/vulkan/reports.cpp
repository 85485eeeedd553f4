// Keeps the report buffers, and passes what is in them to stderr, the messengers and TESSERA_REPORT's file.
#include "vulkan/reports.h"

#include <algorithm>
#include <cstring>
#include <system_error>
#include <utility>

#include "util/files.h"
#include "util/text.h"
#include "vulkan/device.h"
#include "vulkan/memory.h"
#include "vulkan/report_text.h"

namespace tessera::vulkan {
namespace {

// Later dispatches may be writing.
template <class T>
T read_live(T& field) {
  return std::atomic_ref(field).load(std::memory_order_acquire);
}

template <class T>
T& at(const HostBlock& block, uint32_t offset) {
  return *reinterpret_cast<T*>(block.host + offset);
}

}  // namespace

ReportBuffer::ReportBuffer(Device& device, std::shared_ptr<const Kernel> kernel)
    : device_(device),
      kernel_(std::move(kernel)),
      block_(std::make_unique<SharedBlock>(device, kernel_->reports.bytes())),
      is_reported_(kernel_->reports.sites.size()) {
  device.reports.add(*this);
}

ReportBuffer::~ReportBuffer() { device_.reports.remove(*this); }

BufferDescriptor ReportBuffer::descriptor() const { return {block_->address, kernel_->reports.bytes()}; }

Reports::Reports(Instance& instance) : instance_(instance), report_file_(instance.settings.report_file) {
  if (instance.settings.check) publish_ranges();
}

void Reports::add(ReportBuffer& buffer) {
  at<ReportHeader>(*buffer.block_, 0).live_ranges = reinterpret_cast<uintptr_t>(&live_ranges_);
  const std::lock_guard lock(mutex_);
  buffers_.push_back(&buffer);
}

void Reports::remove(ReportBuffer& buffer) noexcept {
  const std::lock_guard lock(mutex_);
  std::erase(buffers_, &buffer);
}

void Reports::add_range(const Buffer& buffer) {
  if (!instance_.settings.check) return;
  const std::lock_guard lock(mutex_);
  if (ranges_.try_emplace(&buffer, AddressRange{buffer.address, buffer.address + buffer.size}).second)
    publish_ranges();
}

void Reports::remove_range(const Buffer& buffer) noexcept try {
  if (!instance_.settings.check) return;
  const std::lock_guard lock(mutex_);
  if (ranges_.erase(&buffer)) publish_ranges();
} catch (const std::bad_alloc&) {
  // The old table serves until the next change.
}

void Reports::publish_ranges() {
  std::vector<AddressRange> sorted;
  for (const auto& [buffer, range] : ranges_) sorted.push_back(range);
  std::ranges::sort(sorted, {}, &AddressRange::begin);
  std::vector<AddressRange> table(1);
  for (const AddressRange& range : sorted) {
    if (range.begin < table.back().end) {
      table.back().end = std::max(table.back().end, range.end);
    } else {
      table.push_back(range);
    }
  }
  table[0].end = table.size() - 1;
  live_ranges_ = tables_.emplace_back(std::move(table)).data();
  if (running_ == 0) tables_.erase(tables_.begin(), tables_.end() - 1);
}

void Reports::note_submitted() {
  const std::lock_guard lock(mutex_);
  ++running_;
}

void Reports::note_completed(uint64_t batches) {
  const std::lock_guard lock(mutex_);
  running_ -= batches;
  for (ReportBuffer* buffer : buffers_) {
    read_counts(*buffer);
    read_faults(*buffer);
    read_log(*buffer);
  }
}

void Reports::read_counts(ReportBuffer& buffer) {
  auto& header = at<ReportHeader>(*buffer.block_, 0);
  const auto news = [](uint64_t& count, uint64_t& known) {
    const uint64_t now = read_live(count);
    return now - std::exchange(known, now);
  };
  const uint64_t dispatches = news(header.dispatches, buffer.dispatches_);
  const uint64_t operations = news(header.matrix_operations, buffer.matrix_operations_);
  if (dispatches + operations != 0) append_to_report_file(concat("ran ", dispatches, ' ', operations));
}

void Reports::read_faults(ReportBuffer& buffer) {
  const Kernel& kernel = *buffer.kernel_;
  for (uint32_t site = 0; site < buffer.is_reported_.size(); ++site) {
    auto& record = at<FaultRecord>(*buffer.block_, ReportLayout::record_offset(site));
    if (read_live(record.invocation) == 0 || buffer.is_reported_[site]) continue;
    buffer.is_reported_[site] = true;
    // Each side of a race may find it.
    const bool is_race = kernel.reports.sites[site].fault == Fault::data_race;
    const uint32_t other = is_race ? record.details[3] : site;
    const std::string key = concat(kernel.name, ' ', std::min(site, other), ' ', std::max(site, other));
    if (!reported_sites_.insert(key).second) continue;
    const std::string text = describe_fault(kernel, site, record);
    instance_.report(Severity::error, text.c_str());
    append_to_report_file(concat("finding ", text));
  }
}

void Reports::read_log(ReportBuffer& buffer) {
  const ReportLayout& layout = buffer.kernel_->reports;
  uint32_t& size = at<ReportHeader>(*buffer.block_, 0).log_size;
  if (read_live(size) == 0) return;
  while (buffer.log_read_ < kLogBytes) {
    uint64_t* entry = &at<uint64_t>(*buffer.block_, layout.log_offset() + buffer.log_read_);
    const uint64_t index = read_live(*entry) - 1;
    if (index >= layout.formats.size()) break;
    const PrintFormat& format = layout.formats[index];
    instance_.report(Severity::info, format_print(format, entry + 1).c_str());
    buffer.log_read_ += format.entry_bytes();
  }
  if (running_ != 0) return;
  if (size > kLogBytes) {
    instance_.report(
        Severity::warning,
        concat(buffer.kernel_->name, " printed over ", kLogBytes, " bytes; the rest is lost").c_str());
  }
  std::memset(buffer.block_->host + layout.log_offset(), 0, buffer.log_read_);
  size = buffer.log_read_ = 0;
}

void Reports::append_to_report_file(const std::string& line) try {
  if (!report_file_.empty()) append_to_file(report_file_, line + '\n');
} catch (const std::system_error& error) {
  report_file_.clear();
  instance_.report(Severity::warning, concat("TESSERA_REPORT: ", error.what()).c_str());
}

}  // namespace tessera::vulkan
