// Decides which lane runs which invocation.
#include <algorithm>
#include <bit>

#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/simd/lane_builder.h"
#include "compiler/simd/lockstep.h"
#include "compiler/simd/passes.h"
#include "util/bits.h"

namespace tessera::simd {
namespace {

using namespace ir;

constexpr uint32_t kMaxInterleaved = 4;

uint32_t interleaved_lanes(uint32_t invocations, uint32_t lanes) {
  return lanes * std::min(kMaxInterleaved, 1U << std::countr_zero(divide_up(invocations, lanes)));
}

// Code for GPUs often passes data through shared memory with only a fence, relying on a subgroup's
// invocations to run together. A subgroup barrier makes them.
void keep_subgroups_together_at_fences(const Region& program) {
  for_each(program, [](Instr* instr) {
    if (instr->op != Op::fence || instr->next->op == Op::barrier || instr->next->op == Op::fence) return;
    if (instr->scope() != Scope::subgroup && instr->orders() != Orders::shared) return;
    instr->op = Op::barrier;
    instr->set_scope(Scope::subgroup);
  });
}

class LaneAssigner {
 public:
  LaneAssigner(Shader& shader, uint32_t lanes, uint32_t merged)
      : shader_(shader), b_(shader, lanes), merged_(merged), seen_as_(shader) {}

  void run() {
    Region program;
    program.splice_before(nullptr, shader_.body().first, nullptr);
    b_.cursor = Cursor::end_of(shader_.body());
    Value is_invocation =
        merged_ > 1 ? number_merged_invocations() : number_invocations(couples_subgroups(program));

    // Returning becomes leaving this, since the function goes on with the next slice.
    body_ = is_invocation->equals(1) ? b_.scope() : b_.if_(is_invocation);
    body_->region().splice_before(nullptr, program.first, nullptr);
    if (body_->op == Op::if_) b_.fill(body_->region(1), [] { return Values{}; });
    b_.break_(shader_.entry());
    visit(body_->region(), nullptr);
  }

 private:
  // Computes the IDs, gives the shader its new sizes, and returns which lanes hold an invocation.
  Value number_invocations(bool is_coupled) {
    const uint32_t count = shader_.invocations(), size = shader_.subgroup_size, lanes = b_.width;
    const uint32_t subgroups = divide_up(count, size);
    subgroup_count_ = b_.i32(subgroups);
    shader_.subgroup_size =
        is_coupled ? std::max(lanes, std::min(size, std::bit_ceil(count))) : interleaved_lanes(count, lanes);

    index_ = b_.local_invocation_index();
    subgroup_invocation_ = is_coupled ? b_.subgroup_invocation() : b_.iand(index_, size - 1);
    uint32_t used_lanes = count;
    Value is_invocation = b_.boolean(true);
    if (is_coupled && size < lanes) {
      // A narrow subgroup has a slice to itself.
      used_lanes = subgroups * lanes;
      subgroup_id_ = b_.ushr(index_, std::countr_zero(lanes));
      index_ = b_.iadd(b_.ishl(subgroup_id_, std::countr_zero(size)), subgroup_invocation_);
      is_invocation = b_.ult(subgroup_invocation_, size);
    } else {
      subgroup_id_ = b_.ushr(index_, std::countr_zero(size));
    }
    shader_.workgroup_size = {align_up(used_lanes, shader_.subgroup_size), 1, 1};
    const bool has_spare_lanes = count % std::min(is_coupled ? size : lanes, shader_.subgroup_size) != 0;
    return has_spare_lanes ? b_.both(is_invocation, b_.ult(index_, count)) : is_invocation;
  }

  // A row of each workgroup stands next to the same row of the next, so that global IDs run on along x.
  Value number_merged_invocations() {
    const uint32_t count = shader_.invocations(), size = shader_.subgroup_size;
    const uint32_t row = count < b_.width ? count : shader_.workgroup_size[0];
    shader_.workgroup_size = {count * merged_, 1, 1};
    shader_.subgroup_size = interleaved_lanes(count * merged_, b_.width);
    Value position = b_.local_invocation_index();
    Value workgroup = b_.iand(b_.ushr(position, std::countr_zero(row)), merged_ - 1);
    workgroup_x_ = b_.iadd(b_.workgroup_id(0), workgroup);
    index_ = b_.iand(position, row - 1);
    if (row != count)
      index_ = b_.iadd(b_.imul(b_.ushr(position, std::countr_zero(row * merged_)), row), index_);
    subgroup_invocation_ = b_.iand(index_, size - 1);
    subgroup_id_ = b_.ushr(index_, std::countr_zero(size));
    subgroup_count_ = b_.i32(divide_up(count, size));
    return b_.ult(workgroup, b_.run_length());
  }

  Value system_value(const Instr* instr, const Instr* collective) {
    switch (instr->op) {
      case Op::local_invocation_index: return index_;
      case Op::subgroup_invocation: return collective ? b_.lane_index() : subgroup_invocation_;
      case Op::workgroup_id: return instr->axis() == 0 ? workgroup_x_ : nullptr;
      case Op::subgroup_id: return subgroup_id_;
      case Op::subgroup_count: return subgroup_count_;
      default: return nullptr;
    }
  }

  Value seen_in(Instr* collective, Value value) {
    if (is_constant_vector(value) || value->is_undef() || value->is_inside(collective)) return value;
    auto& [last_collective, seen] = seen_as_[value];
    if (last_collective == collective) return seen;
    b_.stand_in_for(collective);
    Values components = b_.components(value);
    for (Value& component : components) component = b_.first_where(component, true, collective->scope());
    last_collective = collective;
    return seen = b_.vec(components);
  }

  void visit(Region& region, Instr* collective) {
    for (Instr* instr : region) {
      if (Value value = system_value(instr, collective)) {
        instr->replace_with(value);
        continue;
      }
      // One thread runs the whole workgroup.
      if (instr->op == Op::fence && instr->scope() <= Scope::workgroup) instr->remove();
      if (instr->is_break_to(shader_.entry())) instr->set_target(body_);
      for (unsigned i = 0; collective != nullptr && i < instr->arg_count(); ++i) {
        instr->set_arg(i, seen_in(collective, instr->arg(i)));
      }
      for (Region& inner : instr->regions()) visit(inner, instr->op == Op::collective ? instr : collective);
    }
  }

  Shader& shader_;
  LaneBuilder b_;
  const uint32_t merged_;
  Instr* body_ = nullptr;
  // Null unless workgroups are merged.
  Value workgroup_x_ = nullptr;
  Value index_ = nullptr, subgroup_invocation_ = nullptr, subgroup_id_ = nullptr, subgroup_count_ = nullptr;
  // What the latest collective to use a value sees in its place.
  ValueMap<std::pair<const Instr*, Value>> seen_as_;
};

}  // namespace

// Workgroups in one vector cannot wait for each other, so none may look at what another does.
uint32_t workgroups_to_merge(const Shader& shader, uint32_t lanes) {
  const uint32_t count = shader.invocations();
  const uint32_t row = count < lanes ? count : shader.workgroup_size[0];
  if (row >= lanes || !std::has_single_bit(row) || shader.shared_size != 0) return 1;
  auto interacts = [](const Instr* instr) {
    return is_cross_lane(instr) ||
           (instr->is(Trait::addressed) && instr->op != Op::store && opt::has_effect(instr)) ||
           opt::has_access(instr, Access::coherent);
  };
  if (any_of(shader.body(), interacts)) return 1;
  if (count < lanes) return 2 * lanes / count;
  // A workgroup ID that serves for more than the global ID would lose its uniformity.
  auto uses_id_otherwise = [&](const Instr* instr) {
    const bool scales_id = instr->op == Op::ishl && instr->arg(1)->equals(std::countr_zero(row));
    auto is_id = [](const Instr* arg) { return arg->op == Op::workgroup_id && arg->axis() == 0; };
    return !scales_id && std::ranges::any_of(instr->args(), is_id);
  };
  return row == 1 || any_of(shader.body(), uses_id_otherwise) ? 1 : lanes / row;
}

bool assign_lanes(Shader& shader, uint32_t lanes, uint32_t merged) {
  if (shader.shared_size != 0) keep_subgroups_together_at_fences(shader.body());
  LaneAssigner(shader, lanes, merged).run();
  return true;
}

bool loop_over_workgroups(Shader& shader, uint32_t merged) {
  Region program;
  program.splice_before(nullptr, shader.body().first, shader.body().last);
  Builder b(shader, Cursor::start_of(shader.body()));
  Value first = b.workgroup_id(0);
  Value end = b.iadd(first, b.run_length());
  Instr* loop = b.loop({first}, Unroll::never);
  b.fill(loop->region(), [&] {
    loop->region().splice_before(nullptr, program.first, nullptr);
    Value next = b.iadd(loop->param(0), merged);
    b.break_if(b.uge(next, end), loop);
    b.continue_(loop, {next});
    return Values{};
  });
  for_each_inside(loop, [&](Instr* instr) {
    if (instr->op == Op::workgroup_id && instr->axis() == 0) instr->replace_with(loop->param(0));
    if (instr->op != Op::run_length) return;
    b.stand_in_for(instr);
    instr->replace_with(b.isub(end, loop->param(0)));
  });
  return true;
}

}  // namespace tessera::simd
