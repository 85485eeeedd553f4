// Accesses whose lanes are at known distances from each other, as a few whole vectors ("windows") and
// permutes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/analysis/lane_shape.h"
#include "compiler/simd/lane_builder.h"

namespace tessera::simd {

class Windows {
 public:
  // `shape` is the address's. Gives nothing where a gather or a scatter is better.
  static std::optional<Windows> plan(const ir::Instr* access, const analysis::LaneShape& shape,
                                     uint32_t lanes);

  // Whether lane i's data is simply the i-th of one window, so that its `enable` is the window's.
  bool is_contiguous() const { return is_contiguous_; }
  // Whether units are words that hold narrower data. A word may then pass the limit although its data do not.
  bool reads_beyond_data() const { return reads_beyond_data_; }
  // Whether several components pass or fail the limit as one unit.
  bool joins_components() const { return unit_ > ir::byte_size(type_.scalar); }
  // The bytes touched, from lane 0's address.
  int32_t begin() const { return begin_; }
  int32_t end() const { return begin_ + static_cast<int32_t>((last_unit_ + 1) * unit_); }
  // The most that any one run touches.
  uint32_t longest_run() const;

  // There is an address for the first lane of each run, with every lane's `enable`. A load reads between the
  // lanes' data, and past them unless `is_tight`; it ignores an `enable` that varies, unless it is
  // contiguous.
  ir::Value load(LaneBuilder& b, std::span<const ir::Address> runs, bool is_tight) const;
  void store(LaneBuilder& b, std::span<const ir::Address> runs, ir::Value value) const;

 private:
  Windows(const ir::Instr* access, const analysis::LaneOffsets& offsets, uint32_t lanes, uint32_t unit);

  uint32_t cost() const;
  // Where one of a lane's units is: its window times the number of lanes, plus its place there.
  uint32_t place(uint32_t lane, uint32_t part) const;
  bool is_interleaved() const;
  ir::Address window(LaneBuilder& b, std::span<const ir::Address> runs, size_t index) const;
  ir::Value narrowed(LaneBuilder& b, ir::ValueSpan words, unsigned component) const;

  const ir::Instr* access_;
  ir::Type type_;
  uint32_t lanes_;
  uint32_t unit_;
  Scalar unit_type_;
  // How many units a lane's data may touch.
  uint32_t parts_ = 0;
  int32_t begin_;
  // In bytes from begin_.
  std::vector<uint32_t> positions_;
  // In units from begin_, rising.
  std::vector<uint32_t> starts_;
  uint32_t last_unit_ = 0;
  bool is_contiguous_ = true;
  bool has_overlap_ = false;
  bool reads_beyond_data_ = false;
};

ir::Type data_type(const ir::Instr* access);

}  // namespace tessera::simd
