// Visiting, rewriting and copying the instructions of a region.
#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ir/ir.h"
#include "util/function_ref.h"

namespace tessera::ir {

// In program order, a construct before its regions. `visit` may remove the instruction that it is given,
// whose regions are then skipped.
void for_each(const Region& region, FunctionRef<void(Instr*)> visit);
bool any_of(const Region& region, FunctionRef<bool(const Instr*)> test);
// The same over all of a construct's regions.
void for_each_inside(const Instr* construct, FunctionRef<void(Instr*)> visit);
bool any_inside(const Instr* construct, FunctionRef<bool(const Instr*)> test);

// Whether what a rule emits is offered to the rule in turn.
enum class Revisit : bool { no, yes };

// Offers each instruction to `rule`, a construct after its regions, with the builder standing in for it. The
// rule returns null to keep it, itself after changing it in place, or its replacement; for an instruction
// without a value, anything else removes it. Returns whether anything changed.
using Rule = FunctionRef<Value(Builder&, Instr*)>;
bool rewrite(Shader& shader, Rule rule, Revisit revisit = Revisit::no);
bool rewrite(Shader& shader, Region& region, Rule rule, Revisit revisit = Revisit::no);

// How often each value is an operand.
ValueMap<uint32_t> count_uses(const Shader& shader);

// The jumps to each construct.
ValueMap<Values> find_jumps(const Shader& shader);

// Copies instructions to a builder's cursor, folding as it goes. One cloner can copy the same code many
// times.
class Cloner {
 public:
  explicit Cloner(Builder& builder) : b_(builder), copies_(builder.shader) {}

  // Uses of `original`, and jumps to it, become `copy`'s.
  void map(const Instr* original, Value copy) { copies_[original] = copy; }
  // The latest copy, or the value itself if there is none.
  Value operator[](Value original) const;

  Value clone(const Instr* instr);
  // Copies a construct's one region with `args` for its parameters, and returns what it breaks with.
  Values inline_region(const Instr* construct, ValueSpan args);

 private:
  Builder& b_;
  ValueMap<Value> copies_;
  Values args_;
};

}  // namespace tessera::ir
