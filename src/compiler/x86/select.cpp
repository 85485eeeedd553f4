// Dispatches instructions, and keeps track of which registers hold each value.
#include "compiler/x86/select.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/x86/selector.h"
#include "tessera/compiler.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::x86 {
namespace {

using enum Opcode;
using ir::Op;

bool is_integral(ir::Value value) { return !ir::is_float(value->type.scalar); }

bool can_be_general(ir::Value instr) {
  bool is_dot = instr->op == Op::dot4_uu || instr->op == Op::dot4_ss || instr->op == Op::dot4_su ||
                instr->op == Op::dot2_ss;
  return instr->is(ir::Trait::alu) && !is_dot && is_integral(instr) &&
         std::ranges::all_of(instr->args(), is_integral);
}

// Whether a uniform instruction has no vector form, or a poor one.
bool must_be_general(ir::Value instr) {
  return instr->op == Op::udiv || instr->op == Op::umod || instr->op == Op::find_lsb ||
         instr->op == Op::ufind_msb || instr->op == Op::bit_count || instr->type.scalar == Scalar::i64 ||
         (can_be_general(instr) && instr->arg(0)->type.scalar == Scalar::i64);
}

// Finds the uniform values that addresses and control flow depend on. The rest stay in vectors when they come
// from there or from memory: a broadcast load is free, and a move from a general register is not.
ir::ValueMap<bool> find_general_values(const ir::Shader& shader, const analysis::Uniformity& uniformity) {
  ir::Values instrs;
  ir::for_each(shader.body(), [&](ir::Instr* instr) { instrs.push_back(instr); });
  ir::ValueMap<bool> needed(shader);
  for (size_t i = instrs.size(); i-- > 0;) {
    ir::Value instr = instrs[i];
    bool general = uniformity.is_uniform(instr) && (needed[instr] || must_be_general(instr));
    needed[instr] = general;
    ir::ValueSpan args = instr->args();
    if (instr->is(ir::Trait::alu) && !(general && can_be_general(instr))) continue;
    if (instr->is(ir::Trait::jump)) {
      ir::ValueSpan parameters =
          instr->op == Op::break_ ? instr->target()->results() : instr->target()->params();
      for (size_t k = 0; k < args.size(); ++k) needed[args[k]] |= uniformity.is_uniform(parameters[k]);
      continue;
    }
    bool is_addressed = instr->is(ir::Trait::addressed);
    for (ir::Value arg : is_addressed ? args.first(3) : args) needed[arg] = true;
  }
  return needed;
}

}  // namespace

Selector::Selector(const ir::Shader& shader, const Target& target, backend::Function& function,
                   ConstantPool& pool)
    : shader_(shader),
      b_(function, pool, target.isa == Isa::avx512),
      has_vnni_(b_.avx512 && target.extensions & kVnni),
      has_vbmi_(b_.avx512 && target.extensions & kVbmi),
      uniformity_(shader),
      needs_general_(find_general_values(shader, uniformity_)),
      forms_(shader),
      targets_(shader) {}

void Selector::run() {
  // By the System V convention. The scratch pointer in rsi is for the emitter.
  constexpr Register kRegisters[] = {kRdi, kRdx, kRcx, kR8, kR9};
  std::array<Operand, 5> parameters;
  for (unsigned i = 0; i < parameters.size(); ++i)
    parameters[i] = Operand(b_.new_value(kGeneral)).fixed_to(kRegisters[i]);
  b_.emit(enter, Form{}, parameters, {}).flags |= backend::kFence;
  arguments_ = parameters[0].value;
  for (unsigned axis = 0; axis < 3; ++axis) workgroup_id_[axis] = b_.op(mov, 4, {parameters[1 + axis].value});
  run_length_ = b_.op(mov, 4, {parameters[4].value});

  select_construct(shader_.entry());
  if (!b_.blocks.block()) return;
  b_.emit(leave, 4, {}).flags |= backend::kFence;
  b_.blocks.end_block({});
}

void Selector::unsupported(ir::Value instr) {
  throw CompileError(concat("the x86 back end has no instruction for ", ir::info(instr->op).name, " of ",
                            instr->arg_count() ? instr->arg(0)->type : ir::Type(), " to ", instr->type));
}

void Selector::select(ir::Value instr) {
  current_ = instr;
  if (instr->is(ir::Trait::alu)) return select_alu(instr);
  switch (instr->op) {
    case Op::if_:
    case Op::scope:
    case Op::loop: return select_construct(instr);
    case Op::break_:
    case Op::continue_: return select_jump(instr);

    case Op::load: return is_uniform(instr) ? select_load(instr) : select_gather(instr);
    case Op::store:
      return std::ranges::all_of(instr->args().first(4), [&](ir::Value part) { return is_uniform(part); })
                 ? select_store(instr)
                 : select_scatter(instr);
    case Op::load_lanes: return select_load_lanes(instr);
    case Op::store_lanes: return select_store_lanes(instr);
    case Op::uniform_atomic:
    case Op::uniform_exchange:
    case Op::uniform_compare_exchange: return select_atomic(instr);
    case Op::barrier:
    case Op::fence: b_.emit(fence, 4, {}).writes = kMemory; return;
    case Op::lanes:  // A constant, which is loaded where it is used.
    case Op::unlikely: return;
    case Op::vec: return;  // Only a scatter reads it.
    case Op::extract: return define(instr, {components_[forms_[instr->arg(0)].components + instr->index()]});

    case Op::read_lane: return define(instr, {select_read_lane(instr)});
    case Op::permute:
    case Op::permute2: return define(instr, {select_permute(instr)});
    case Op::any_lane:
    case Op::all_lanes: return define_general(instr, to_boolean(vote_test(instr)));
    case Op::lane_mask: return define_general(instr, mask_to_bits(mask(instr->arg(0))));
    case Op::mask_lanes: return define(instr, {bits_to_mask(general(instr->arg(0)))});

    case Op::workgroup_id: return define_general(instr, workgroup_id_[instr->axis()]);
    case Op::run_length: return define_general(instr, run_length_);
    case Op::clock: return define_general(instr, read_clock());
    case Op::zeros_base: return define_general(instr, b_.address_of_zeros());
    case Op::sink_base: return define_general(instr, b_.address_in_frame(frame::kBounce));
    case Op::space_base:
      return define_general(instr,
                            instr->space() == ir::Space::argument ? arguments_ : b_.address_in_frame(0));
    default: unsupported(instr);
  }
}

void Selector::select_alu(ir::Value instr) {
  auto is_general = [&](ir::Value arg) { return arg->is_constant() || forms_[arg].in_general; };
  if (is_uniform(instr) && can_be_general(instr) &&
      (needs_general_[instr] || std::ranges::all_of(instr->args(), is_general))) {
    return define_general(instr, select_general(instr));
  }
  if (!select_conversion(instr)) define(instr, select_vector(instr));
}

void Selector::define(ir::Value instr, Lanes value) {
  forms_[instr].lanes = value;
  forms_[instr].depth = b_.scope().depth;
}

void Selector::define_general(ir::Value instr, Value value) {
  Forms& forms = forms_[instr];
  forms.general = value;
  forms.in_general = true;
  forms.depth = b_.scope().depth;
}

bool Selector::known_lanes(ir::Value value, LaneValues& values) {
  if (value->op == Op::lanes) {
    values = {};
    std::ranges::transform(value->args(), values.begin(), [](ir::Value lane) { return lane->bits(); });
    return true;
  }
  if (!value->is_constant() && !value->is_undef()) return false;
  values.fill(value->is_undef() ? 0 : value->bits());
  return true;
}

Value Selector::general(ir::Value value) {
  if (LaneValues values; known_lanes(value, values)) return b_.integer(values[0]);
  Forms& forms = forms_[value];
  if (forms.in_general || b_.is_open(forms.copied_in)) return forms.general;
  forms.copied_in = b_.hoist(forms.depth, [&] {
    forms.general = value->type.scalar == Scalar::boolean
                        ? to_boolean(any_lane(forms.lanes.low))
                        : b_.op(is_wide(value) ? vmovq_out : vmovd_out, 16, {forms.lanes.low});
  });
  return forms.general;
}

Lanes Selector::lanes(ir::Value value) {
  if (LaneValues values; known_lanes(value, values)) return constant_lanes(value->type.scalar, values);
  Forms& forms = forms_[value];
  if (!forms.in_general || b_.is_open(forms.copied_in)) return forms.lanes;
  forms.copied_in = b_.hoist(forms.depth, [&] {
    Value copy;
    if (value->type.scalar == Scalar::boolean) {
      Value ones = b_.op(neg, 4, {forms.general});
      copy = b_.avx512 ? bits_to_mask(ones) : broadcast(ones, false);
    } else {
      copy = broadcast(forms.general, is_wide(value));
    }
    forms.lanes = {copy, is_wide(value) ? copy : Value()};
  });
  return forms.lanes;
}

Lanes Selector::constant_lanes(Scalar type, const LaneValues& values) {
  std::span<const uint64_t> all = std::span(values).first(b_.lanes());
  if (type == Scalar::boolean) {
    uint32_t bits = 0;
    for (unsigned lane = 0; lane < all.size(); ++lane) bits |= static_cast<uint32_t>(all[lane]) << lane;
    return {b_.constant_mask(bits)};
  }
  if (ir::bit_size(type) < 64) return {b_.constant(all, 4)};
  return {b_.constant(all.first(all.size() / 2), 8), b_.constant(all.last(all.size() / 2), 8)};
}

Value Selector::broadcast(Value general, bool wide) {
  if (b_.avx512) return b_.vector(wide ? vpbroadcastq_general : vpbroadcastd_general, {general});
  return b_.vector(wide ? vpbroadcastq : vpbroadcastd, {b_.op(wide ? vmovq : vmovd, 16, {general})});
}

Value Selector::read_clock() {
  Operand halves[] = {Operand(b_.new_value(kGeneral)).fixed_to(kRax),
                      Operand(b_.new_value(kGeneral)).fixed_to(kRdx)};
  b_.emit(rdtsc, Form{}, halves, {}).flags |= backend::kFence;
  return b_.op(or_, 8, {halves[0].value, b_.op(shl_imm, 8, {halves[1].value, imm(32)})});
}

void select_instructions(const ir::Shader& shader, const Target& target, backend::Function& function,
                         ConstantPool& pool) {
  Selector(shader, target, function, pool).run();
}

}  // namespace tessera::x86
