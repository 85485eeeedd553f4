// Index arithmetic moves to scalar registers: it is done once, on lane 0's values, and a constant vector is
// added only where all lanes' values are needed. What turns out the same in all lanes is then plainly
// uniform.
#include <algorithm>
#include <utility>

#include "compiler/analysis/uniformity.h"
#include "compiler/simd/lane_builder.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;
using analysis::LaneShape;

class Splitter {
 public:
  Splitter(Shader& shader, uint32_t lanes)
      : shader_(shader),
        b_(shader, lanes),
        uniformity_(shader, {.lanes = lanes, .shapes_decide = true}),
        bases_(shader),
        takes_base_(shader) {}

  void visit(Region& region) {
    for (Instr* instr : region) {
      b_.stand_in_for(instr);
      if (instr->is(Trait::construct)) {
        visit_construct(instr);
      } else if (instr->is(Trait::jump)) {
        pass_bases(instr, instr->op == Op::break_ ? instr->target()->results() : instr->target()->params());
      } else if (Value base = compute_base(instr)) {
        instr->replace_with(with_offsets(base, uniformity_.shape(instr)));
      }
    }
  }

 private:
  // Of a value whose shape is certain.
  Value base_of(Value value) {
    if (value->op == Op::lanes) return value->arg(0);
    return bases_[value] ? bases_[value] : value;
  }

  Value with_offsets(Value base, const LaneShape& shape) {
    if (shape.is_uniform()) return base;
    const Scalar type = base->type.scalar;
    if (base->is_constant()) {
      return b_.constants(type,
                          [&](uint32_t lane) { return base->bits() + int64_t{(*shape.offsets)[lane]}; });
    }
    Value sum = b_.iadd(base, b_.offsets(type, *shape.offsets));
    bases_[sum] = base;
    return sum;
  }

  Value slice_start(Scope scope) {
    return shader_.invocations(scope) > b_.width ? b_.slice_start(scope, b_.width) : b_.i32(0);
  }

  Value compute_base(const Instr* instr) {
    if (instr->op == Op::local_invocation_index) return slice_start(Scope::workgroup);
    if (instr->op == Op::subgroup_invocation) return slice_start(Scope::subgroup);
    const LaneShape shape = uniformity_.shape(instr);
    if (!instr->is(Trait::alu) || !shape.is_certain()) return nullptr;
    if (instr->type == Scalar::i32 && shape.known_bits == 32) return b_.i32(shape.residue);
    Value bases[4];
    std::ranges::transform(instr->args(), bases, [&](Value arg) { return base_of(arg); });
    const ValueSpan operands(bases, instr->arg_count());
    return std::ranges::equal(operands, instr->args()) ? nullptr
                                                       : b_.alu(instr->op, operands, instr->type.scalar);
  }

  // Replaces parameters or results that have a shape with new ones for their bases, and returns the list.
  Values split_receivers(ValueSpan receivers) {
    Values list(receivers.begin(), receivers.end());
    for (Value& receiver : list) {
      const LaneShape shape = uniformity_.shape(receiver);
      if (!shape.is_certain() || shape.is_uniform()) continue;
      Value base = shader_.create({receiver->op}, receiver->type, {});
      takes_base_[base] = true;
      std::exchange(receiver, base)->replace_with(with_offsets(base, shape));
    }
    return list;
  }

  void pass_bases(Instr* instr, ValueSpan receivers) {
    for (unsigned i = 0; i < receivers.size(); ++i) {
      if (takes_base_[receivers[i]]) instr->set_arg(i, base_of(instr->arg(i)));
    }
  }

  void visit_construct(Instr* construct) {
    b_.cursor = Cursor::after(construct);
    shader_.set_results(construct, split_receivers(construct->results()));
    if (construct->op == Op::loop) {
      b_.cursor = Cursor::start_of(construct->region());
      shader_.set_params(construct, split_receivers(construct->params()));
      pass_bases(construct, construct->params());
    }
    for (Region& region : construct->regions()) visit(region);
  }

  Shader& shader_;
  LaneBuilder b_;
  const analysis::Uniformity uniformity_;
  ValueMap<Value> bases_;
  ValueMap<bool> takes_base_;
};

}  // namespace

bool split_lanes(Shader& shader, uint32_t lanes) {
  Splitter(shader, lanes).visit(shader.body());
  return true;
}

}  // namespace tessera::simd
