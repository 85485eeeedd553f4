#include "compiler/ir/validate_source.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/walk.h"
#include "compiler/size_limits.h"
#include "tessera/compiler.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::ir {
namespace {

constexpr Type kBallot(Scalar::i32, 4);

void require(bool holds, std::string_view subject, std::string_view fault) {
  if (!holds) throw CompileError(concat("invalid IR: ", subject, ": ", fault));
}

bool is_supported(Type type) {
  const auto [least, most] = std::minmax(type.rows, type.columns);
  if (type.is_matrix()) return least >= 2 && most <= 4;
  if (!type.is_cmat()) return most <= kMaxTensorDimensions;
  return most <= kMaxMatrixDimension && type.scalar != Scalar::boolean &&
         (type.scope == Scope::subgroup || type.scope == Scope::workgroup);
}

bool is_plain(Type type) { return type.form == Form::vector && type.rows <= 4; }

// Whether an ALU op takes `count` of `from`, and gives `to`.
bool applies(Op op, unsigned count, Scalar from, Scalar to) {
  const OpInfo& alu = info(op);
  auto fits = [](Constraint constraint, Scalar type) {
    return (constraint == Constraint::floating && is_float(type)) ||
           (constraint == Constraint::integer && is_integer(type)) ||
           (constraint == Constraint::bits && !is_float(type));
  };
  return alu.operands.size() == count && fits(alu.operands[0].constraint, from) &&
         (count == 1 || alu.operands[1].constraint == Constraint::same) &&
         (alu.result == Constraint::same ? from == to : fits(alu.result, to));
}

bool combines(const Instr* instr) {
  const Scalar type = instr->type.scalar;
  const Op op = instr->alu_op();
  return applies(op, 2, type, type) && is(op, Trait::commutative) && identity(op, type).has_value();
}

bool is_well_formed_matrix_op(const Instr* instr) {
  const Type type = instr->type;
  const Type a = instr->arg_count() > 0 ? instr->arg(0)->type : Type();
  const Type b = instr->arg_count() > 1 ? instr->arg(1)->type : a;
  const Scalar element = type.scalar;
  if (std::ranges::any_of(instr->args(), [&](Value arg) { return arg->type.scalar != element; }))
    return false;
  switch (instr->op) {
    case Op::matrix: {
      const unsigned count = instr->arg_count();
      return std::ranges::all_of(instr->args(), [&](Value arg) { return arg->type == a; }) &&
             (a.is_scalar() ? count == 1 || count == type.components()
                            : a == Type(element, type.rows) && count == type.columns);
    }
    case Op::matrix_multiply:
      if (a.is_vector()) return b.is_matrix() && a.rows == b.rows && type == Type(element, b.columns);
      return a.is_matrix() && !b.is_cmat() && a.columns == b.rows &&
             type == (b.is_matrix() ? Type::matrix(element, a.rows, b.columns) : Type(element, a.rows));
    case Op::matrix_outer_product: return a == Type(element, type.rows) && b == Type(element, type.columns);
    case Op::matrix_transpose: return a.rows == type.columns && a.columns == type.rows;
    case Op::matrix_determinant: return a.rows == a.columns && type.is_scalar();
    default: return a.rows == a.columns;
  }
}

bool has_params(const Instr* instr, unsigned words, ValueSpan matrices = {}) {
  if (instr->params().size() != words + matrices.size()) return false;
  for (unsigned i = 0; i < instr->params().size(); ++i) {
    if (instr->param(i)->type != (i < words ? Scalar::i32 : matrices[i - words]->type.scalar)) return false;
  }
  return true;
}

bool is_well_formed_tensor_op(const Instr* instr) {
  auto count = [&](Role role) {
    return instr->arg(role)->type.form == Form::vector ? instr->arg(role)->type.rows : 0U;
  };
  const unsigned dimensions = count(Role::dimension);
  const unsigned viewed = instr->view() == TensorView::reshaped ? count(Role::view_dimension) : dimensions;
  uint32_t seen = 0;
  for (unsigned i = 0; i < viewed; ++i) seen |= 1U << (instr->permutation() >> 4 * i & 15);
  const Type matrix = instr->arg(Role::matrix)->type;
  for (Role role : {Role::block_size, Role::stride, Role::origin, Role::span}) {
    if (count(role) != dimensions) return false;
  }
  return dimensions != 0 && viewed != 0 && count(Role::clamp_value) == 1 &&
         (instr->view() == TensorView::none || (count(Role::clip) == 4 && seen == low_mask(viewed))) &&
         (instr->view() != TensorView::reshaped || count(Role::view_stride) == viewed) &&
         (instr->op == Op::cmat_store_tensor || instr->type == matrix) &&
         (instr->op == Op::cmat_load_blocks ? has_params(instr, 1 + 2 * dimensions)
                                            : instr->unit_size() == byte_size(matrix.scalar));
}

bool is_well_formed_reduction(const Instr* instr) {
  const Type to = instr->type, from = instr->arg(0)->type;
  const Reduction kind = instr->reduction();
  const bool fits = kind == Reduction::row      ? to.rows == from.rows
                    : kind == Reduction::column ? to.columns == from.columns
                    : kind == Reduction::two_by_two
                        ? 2 * to.rows == from.rows && 2 * to.columns == from.columns
                        : kind == (Reduction::row | Reduction::column);
  return fits && to.scalar == from.scalar && to.scope == from.scope && to.use == Use::accumulator &&
         from.use == to.use && has_params(instr, 0, {instr->arg(0), instr->arg(0)});
}

bool is_well_formed_image_op(const Instr* instr) {
  const Dimensionality kind = instr->dimensionality();
  const bool is_cube = kind == Dimensionality::cube;
  const unsigned axes = kind == Dimensionality::two ? 2 : kind == Dimensionality::three || is_cube ? 3 : 1;
  auto has = [&](Role role, unsigned count) {
    return instr->arg(role)->type == Type(instr->arg(role)->type.scalar, count);
  };
  auto is_texel = [](Type type) {
    return type == Type(Scalar::f32, 4) || type == Type(Scalar::i32, 4) || type == Type(Scalar::i64, 4);
  };
  if (!has(Role::image, 1) || !has(Role::level, 1)) return false;
  if (instr->op == Op::image_size) return instr->type == Type(Scalar::i32, axes - is_cube + instr->arrayed());
  if (instr->op != Op::image_sample) {
    return has(Role::coordinate, axes + (instr->arrayed() && !is_cube)) &&
           (instr->op == Op::image_texel_offset
                ? instr->type.is_scalar()
                : is_texel(instr->op == Op::image_load ? instr->type : instr->arg(Role::value)->type));
  }
  const unsigned gradients = instr->sampling() == Sampling::gradient ? axes : 1;
  return is_texel(instr->type) && kind != Dimensionality::buffer && has(Role::sampler, 1) &&
         has(Role::reference, 1) && has(Role::coordinate, axes + instr->arrayed()) &&
         has(Role::gradient_x, gradients) && has(Role::gradient_y, gradients) &&
         has(Role::texel_offset, axes) && instr->gathered_component() < 4 &&
         (instr->sampling() != Sampling::gather || axes == 2 || is_cube);
}

// Every operand from `first` on is a scalar, unless its constraint is a kind of matrix.
bool has_scalar_operands(const Instr* instr, unsigned first) {
  for (unsigned i = first; i < instr->arg_count(); ++i) {
    const Constraint constraint = info(instr->op).operands[i].constraint;
    const bool is_whole =
        constraint == Constraint::matrix || constraint == Constraint::cmat || constraint == Constraint::same;
    if (!is_whole && !instr->arg(i)->type.is_scalar()) return false;
  }
  return true;
}

bool is_well_formed_access(const Instr* instr) {
  const Space space = instr->space();
  const Type type = instr->type.is_none() ? instr->args().back()->type : instr->type;
  if (instr->is(Trait::writes) && space == Space::argument) return false;
  if (instr->op == Op::load || instr->op == Op::store) {
    return space == Space::local ? is_plain(type) || type.is_cmat()
                                 : is_plain(type) && type.scalar != Scalar::boolean;
  }
  if (instr->op == Op::matrix_load || instr->op == Op::matrix_store) {
    return has_scalar_operands(instr, 4) && (space == Space::local || type.scalar != Scalar::boolean);
  }
  if (space != Space::global && space != Space::shared) return false;
  if (instr->has(Attribute::clamp_mode)) return is_well_formed_tensor_op(instr);
  if (instr->is(Trait::cooperative)) return has_scalar_operands(instr, 4);
  return type.is_scalar() && type.bits() >= 32 && instr->arg(4)->type == type &&
         instr->args().back()->type == type &&
         (instr->op == Op::atomic
              ? combines(instr) && instr->alu_op() != Op::imul && instr->alu_op() != Op::fmul
              : instr->op == Op::atomic_exchange || is_integer(type.scalar));
}

bool is_well_formed(const Shader& shader, const Instr* instr) {
  const Op op = instr->op;
  const Type type = instr->type;
  const Type first = instr->arg_count() > 0 ? instr->arg(0)->type : Type();
  if (instr->is(Trait::alu) || instr->is(Trait::jump)) return op != Op::bitcast || type.bits() > 1;
  if (instr->is(Trait::addressed)) return is_well_formed_access(instr);
  if (op >= Op::matrix && op <= Op::matrix_inverse) return is_well_formed_matrix_op(instr);
  if (instr->has(Attribute::dimensionality)) return is_well_formed_image_op(instr);
  if (instr->has(Attribute::cluster_size) && std::popcount(instr->cluster_size()) > 1) return false;
  // clang-format off
  switch (op) {
    case Op::call: case Op::if_: case Op::scope: case Op::loop: case Op::vec: case Op::extract: return true;
    case Op::declare: return shader.variables[instr->variable()].space == Space::local;
    case Op::barrier: return instr->scope() == Scope::subgroup || instr->scope() == Scope::workgroup;
    case Op::descriptor_read:
      return instr->descriptor_kind() == DescriptorKind::buffer && first.is_scalar() &&
             (instr->byte_offset() == 0 ? type == Scalar::i64 : instr->byte_offset() == 8 && type == Scalar::i32);
    case Op::descriptor:
      return first.is_scalar() && type.is_scalar() &&
             (instr->descriptor_kind() == DescriptorKind::image || instr->descriptor_kind() == DescriptorKind::sampler);
    case Op::ballot: case Op::subgroup_mask: return type == kBallot && first.is_scalar();
    case Op::ballot_word: return instr->word() * 32ULL < shader.subgroup_size && first.is_scalar() && type.is_scalar();
    case Op::inverse_ballot: case Op::ballot_bit: case Op::ballot_count: case Op::ballot_find_lsb: case Op::ballot_find_msb:
      return first == kBallot && type.is_scalar() && has_scalar_operands(instr, 1);
    case Op::vote_equal: return is_plain(first) && type.is_scalar();
    case Op::cmat_unary_op: return applies(instr->alu_op(), 1, first.scalar, type.scalar);
    case Op::cmat_binary_op: case Op::cmat_scalar_op: return applies(instr->alu_op(), 2, type.scalar, type.scalar);
    case Op::cmat_reduce: return is_well_formed_reduction(instr);
    case Op::cmat_map: return has_params(instr, 2, instr->args());
    default: break;
  }
  // clang-format on
  if (op >= Op::read_first && op <= Op::exclusive_scan) {
    return is_plain(type) && has_scalar_operands(instr, 1) &&
           (!instr->has(Attribute::alu_op) || combines(instr));
  }
  return has_scalar_operands(instr, 0) &&
         (type.is_scalar() || (type.is_cmat() && instr->is(Trait::cooperative) && op != Op::cmat_length));
}

// The text form has no strings or constant data, and the other ops are for passes to make.
bool may_be_written(Op op) {
  return op <= Op::image_sample && op != Op::collective && op != Op::debug_print && op != Op::constant_base &&
         op != Op::cmat_part && op != Op::pack_word && op != Op::unpack_word;
}

void check_instruction(const Shader& shader, const Instr* instr) {
  const std::string_view name = info(instr->op).name;
  require(may_be_written(instr->op), name, "only the compiler makes this op");
  auto all_supported = [](ValueSpan values) {
    return std::ranges::all_of(values, [](Value value) { return is_supported(value->type); });
  };
  require(is_supported(instr->type) && all_supported(instr->args()) &&
              (!instr->is(Trait::construct) ||
               (all_supported(instr->params()) && all_supported(instr->results()))),
          name, "a type's shape is not supported");
  require(instr->op == Op::function || is_well_formed(shader, instr), name,
          "its operands, type and attributes do not fit together");
}

}  // namespace

void validate_source(const Shader& shader) {
  const auto [x, y, z] = shader.workgroup_size;
  require(uint64_t{x} * y * z <= kMaxInvocations, "shader",
          concat("its workgroup is over the limit of ", kMaxInvocations));
  require(
      std::has_single_bit(shader.subgroup_size) && shader.subgroup_size >= 4 && shader.subgroup_size <= 128,
      "shader", "its subgroup size is not a power of two from 4 to 128");
  require(shader.shared_size == 0 && shader.local_size == 0 && shader.argument_size == 0, "shader",
          "it is already lowered");
  for (const Variable& variable : shader.variables) {
    require(variable.size <= kMaxVariableBytes && std::has_single_bit(variable.align) &&
                (variable.space == Space::shared ||
                 (variable.space == Space::local && variable.alias_group == 0)),
            concat("variable \"", variable.name, '"'), "its space, size or alignment is not supported");
  }
  for (const Instr* function : shader.functions) {
    check_instruction(shader, function);
    for_each_inside(function, [&](Instr* instr) { check_instruction(shader, instr); });
  }
}

}  // namespace tessera::ir
