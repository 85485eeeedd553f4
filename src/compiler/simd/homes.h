// Places the values that outlive their phase. Each slice has a record in scratch memory, and a value's home
// is a field of it. Values that are never live together share a field, above all a loop's parameter and what
// replaces it, so that accumulators are updated in place.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/ir.h"

namespace tessera::simd {

class Homes {
 public:
  Homes(const ir::Shader& shader, uint32_t lanes)
      : lanes_(lanes), defined_at_(shader), index_(shader, kNone) {}

  // The program is described in order: each step may use values, and then define some.
  void advance() { now_ += 2; }
  void define(const ir::Instr* value);
  void need(ir::Value value);
  void enter_loop();
  void leave_loop();
  // `via` is the op that passes the value on.
  void prefer_same(const ir::Instr* value, const ir::Instr* receiver, ir::Op via);

  void allocate(const analysis::Uniformity& uniformity);

  uint32_t offset(const ir::Instr* value) const { return homes_[root(index_[value])].offset; }
  // What one component takes.
  uint32_t component_size(const ir::Instr* value) const { return homes_[index_[value]].component_size; }
  // A multiple of a vector's size.
  uint32_t record_size() const { return record_size_; }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Interval {
    uint32_t start, end;
    bool operator<(const Interval& other) const { return start < other.start; }
  };
  struct Home {
    ir::Value value;
    uint32_t parent;
    // In order. The root of a set has those of all its members.
    std::vector<Interval> live;
    uint32_t component_size = 0;
    uint32_t offset = 0;
  };
  struct Loop {
    uint32_t start;
    // Homes from before the loop that it uses.
    std::vector<uint32_t> used;
  };
  struct Preference {
    const ir::Instr *value, *receiver;
    ir::Op via;
  };

  uint32_t root(uint32_t index) const;
  void merge(uint32_t a, uint32_t b);
  uint32_t place_fields(bool vectors, uint32_t start);

  uint32_t lanes_;
  uint32_t now_ = 0;
  uint32_t record_size_ = 0;
  ir::ValueMap<uint32_t> defined_at_;
  ir::ValueMap<uint32_t> index_;
  std::vector<Home> homes_;
  std::vector<Loop> loops_;
  std::vector<Preference> preferences_;
};

}  // namespace tessera::simd
