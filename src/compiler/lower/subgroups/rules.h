// The rules that rewrite a subgroup op. What they emit is lowered in turn, so each takes only one step.
#pragma once

#include "compiler/capabilities.h"
#include "compiler/ir/builder.h"

namespace tessera::lower {

// Where an op stands.
struct Subgroup {
  ir::Builder& b;
  const Capabilities& caps;
  uint32_t size;
  // Whether all `size` invocations are known to be active.
  bool is_full;

  // How many words of a ballot are in use.
  uint32_t words() const { return (size + 31) / 32; }
  bool has_on(const ir::Operation& operation, Scalar type) const { return caps.has(operation, type, type); }
};

// For ops that the target lacks. Each returns null for an op that is not of its kind.
ir::Value lower_ballot(const Subgroup& s, const ir::Instr* instr);
ir::Value lower_shuffle(const Subgroup& s, const ir::Instr* instr);
ir::Value lower_scan(const Subgroup& s, const ir::Instr* instr);

// A shuffle across the whole subgroup, from ones that reach only Capabilities::shuffle_width invocations.
ir::Value widen_shuffle(const Subgroup& s, ir::Value value, ir::Value index);

// The same op on each 32 bits of its first operand, which is extended or split as needed.
ir::Value on_words(ir::Builder& b, const ir::Instr* instr);

// The words of a ballot that are in use.
ir::Values ballot_words(const Subgroup& s, ir::Value condition);
// Keeps the invocations that are so related to this one, and in its cluster unless that is 0.
ir::Values keep_related(const Subgroup& s, ir::Values words, ir::Relation relation, uint32_t cluster = 0);
// -1 if there is none.
ir::Value highest_bit(ir::Builder& b, ir::ValueSpan words);
ir::Value count_bits(ir::Builder& b, ir::ValueSpan words);
ir::Value any_bit(ir::Builder& b, ir::ValueSpan words);

}  // namespace tessera::lower
