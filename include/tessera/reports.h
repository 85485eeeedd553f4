// How a kernel tells the host about faults and debugPrintf calls.
//
// Its report buffer starts zeroed. It holds a ReportHeader, then a FaultRecord for each site, then the log if
// the kernel has print formats.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tessera {

enum class Scalar : uint8_t;

enum class Fault : uint8_t { data_race, out_of_bounds, misaligned, uninitialized, non_uniform, overflow };

// A place where a checked kernel may find one kind of fault.
struct FaultSite {
  Fault fault;
  std::string place;      // a source line, or a SPIR-V instruction
  std::string operation;  // such as "a load"
  // What is wrong. {0} and {1} stand for the record's details, {address} for both as one number, and {other}
  // for the access that its last two describe.
  std::string problem;
};

struct FaultRecord {
  uint32_t invocation;  // the local index plus 1, written last; 0 while the site has no fault
  std::array<uint32_t, 3> workgroup;
  // For a race: an offset, nothing, and the other access's local index and site.
  std::array<uint32_t, 4> details;
};

struct AddressRange {
  uint64_t begin, end;
};

struct ReportHeader {
  uint64_t dispatches;
  uint64_t matrix_operations;
  // From the host: where it keeps the address of the buffers' ranges. The first range's `end` counts the
  // others, which are sorted and disjoint.
  uint64_t live_ranges;
  uint32_t log_size;  // in bytes, with those that did not fit
  uint32_t reserved;
};

// A log entry is its format's index plus 1, written last, and then each component. All take 8 bytes, with
// floats as doubles and integers extended with zeros.
inline constexpr uint32_t kLogBytes = 1 << 20;

struct PrintArgument {
  Scalar type;
  uint8_t components;
};

struct PrintFormat {
  std::string text;
  std::vector<PrintArgument> arguments;

  uint32_t entry_bytes() const {
    uint32_t bytes = 8;
    for (const PrintArgument& argument : arguments) bytes += 8 * argument.components;
    return bytes;
  }
};

struct ReportLayout {
  std::vector<FaultSite> sites;
  std::vector<PrintFormat> formats;

  static uint32_t record_offset(size_t site) {
    return static_cast<uint32_t>(sizeof(ReportHeader) + site * sizeof(FaultRecord));
  }
  uint32_t log_offset() const { return record_offset(sites.size()); }
  uint32_t bytes() const { return log_offset() + (formats.empty() ? 0 : kLogBytes); }
};

}  // namespace tessera
