// Turns a likely shape into a certain one, by finding the conditions under which it holds. Most are about
// uniform values, so testing them takes a few scalar instructions for all accesses that follow.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "compiler/analysis/uniformity.h"
#include "compiler/simd/lane_builder.h"

namespace tessera::simd {

class Assumptions {
 public:
  // `is_later` tells the values that are not yet defined where the test will stand.
  Assumptions(LaneBuilder& b, const analysis::Uniformity& uniformity,
              FunctionRef<bool(const ir::Instr*)> is_later)
      : b_(b), uniformity_(uniformity), shapes_(b.width), is_later_(is_later) {}

  // The shape that `value` has under conditions that are worth betting on, if there are such.
  std::optional<analysis::LaneShape> shape(ir::Value value);
  // Whether the value can be computed where the test will stand.
  bool is_available(ir::Value value);

  // These emit at the cursor, which is where the test will stand.
  ir::Value available(ir::Value value);
  // Adds the conditions for a value that has a shape.
  void assume(ir::Value value);
  ir::Value test();

  // Emits lane 0's value of one that has a shape, at a cursor after the test. `copy` maps later values there.
  ir::Value base(ir::Value value, FunctionRef<ir::Value(ir::Value)> copy);

 private:
  enum class Basis : uint8_t {
    none,
    known,     // its shape is certain already
    operands,  // follows from theirs
    scalar,    // follows from theirs and a test of their bases
    vector,    // a test of all its lanes
  };
  struct Entry {
    Basis basis = Basis::none;
    analysis::LaneShape shape;
    bool is_assumed = false;
  };
  using Bases = std::unordered_map<const ir::Instr*, ir::Value>;

  const Entry& entry(ir::Value value);
  Entry derive(ir::Value value);
  bool has_scalar_test(const ir::Instr* instr);
  ir::Value base(ir::Value value, Bases& bases, FunctionRef<ir::Value(ir::Value)> copy);
  ir::Value early_base(ir::Value value);
  void add_scalar_test(const ir::Instr* instr);
  void require(ir::Value condition);
  void require_clear(ir::Value value, uint32_t bits);

  LaneBuilder& b_;
  const analysis::Uniformity& uniformity_;
  analysis::LaneShapes shapes_;
  FunctionRef<bool(const ir::Instr*)> is_later_;
  std::unordered_map<const ir::Instr*, Entry> entries_;
  std::unordered_map<const ir::Instr*, bool> is_available_;
  Bases available_, early_bases_, late_bases_;
  ir::Value conditions_ = nullptr;
  // For each set of bits, the `ior` of the values that must have them clear.
  std::map<uint32_t, ir::Value> must_be_clear_;
  // Bounds the recursion.
  unsigned depth_ = 0;
};

}  // namespace tessera::simd
