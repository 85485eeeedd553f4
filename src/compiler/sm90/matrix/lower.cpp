// The order of Hopper's matrix passes, and the instructions that replace the general lowering of slices.
#include "compiler/sm90/matrix/lower.h"

#include <algorithm>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/prepare.h"
#include "compiler/lower/memory.h"
#include "compiler/opt/optimize.h"
#include "compiler/opt/passes.h"
#include "compiler/sm90/instruction.h"
#include "compiler/sm90/matrix/fragments.h"
#include "compiler/sm90/matrix/tile.h"
#include "compiler/sm90/matrix/unaligned.h"

namespace tessera::sm90 {
namespace {

using cmat::Slice;
using cmat::Slicer;
using cmat::Spread;
using ir::Instr;
using ir::Op;
using ir::Role;
using ir::Value;
using ir::Values;

// Sums that cannot all stay in registers go in smaller pieces, which leave room to spill the others.
uint32_t piece_columns(const cmat::Layout& layout, ir::Type type) {
  return layout.length() * type.bits() / 32 > kMaxSumWords ? 128 : 256;
}

// A multiply by warpgroups. Each does it in pieces of 64 rows by at most 256 columns.
class GroupMultiply {
 public:
  GroupMultiply(Slicer& slicer, ir::Type type)
      : b_(slicer.b),
        layout_(slicer.layout(type)),
        own_columns_(layout_.first_row().length() * 4),
        piece_columns_(piece_columns(layout_, type)) {}

  // Calls `visit` with each piece's corner and words, and replaces them with the vector that it returns.
  Slice for_each_piece(Slice sum, FunctionRef<Value(cmat::Position, ir::ValueSpan)> visit) const {
    for (uint32_t first = 0; first < sum.words.size();) {
      const cmat::Position at = position(layout_.element, first * sum.packing());
      const uint32_t count = std::min(own_columns_ - at.column, piece_columns_) / 2 / sum.packing();
      std::ranges::copy(b_.components(visit(at, ir::ValueSpan(sum.words).subspan(first, count))),
                        &sum.words[first]);
      first += count;
    }
    return sum;
  }

  Slice release(const Slice& sum) const {
    return for_each_piece(sum, [&](cmat::Position, ir::ValueSpan words) {
      return b_.sm90_group_release(b_.vec(words), b_.undef(Scalar::i32));
    });
  }

  // `left` has no start if A is in `registers`.
  Slice multiply(const Instr* instr, const Tile& left, const Slice& registers, const Tile& right,
                 const Slice& sum) const {
    const uint32_t depth = left.type.columns, step = kDepthBytes / left.element_size();
    const cmat::Coordinates corner =
        position(b_, layout_.invocation, b_.imul(b_.iand(b_.subgroup_id(), ~(kGroupWarps - 1)), kWarpSize));
    const uint32_t last_row = position(layout_.element, layout_.length() - 2).row - 8;
    return for_each_piece(sum, [&](cmat::Position at, ir::ValueSpan words) {
      const bool is_last = at.row == last_row && at.column + piece_columns_ >= own_columns_;
      Value rows = b_.undef(Scalar::i32);
      if (!left.start) {
        const uint32_t count = depth / step * 4, slab = index_at(layout_.first_column().element, at) / 2;
        rows = b_.sm90_group_acquire(
            b_.vec(ir::ValueSpan(registers.words).subspan(size_t{slab} * count, count)));
      }
      Value total = acquire(words, !left.start);
      for (uint32_t k = 0; k < depth; k += step) {
        Values descriptors =
            left.start ? left.descriptor(b_, corner.row, at.row, k) : Values(2, b_.undef(Scalar::i32));
        for (Value word : right.descriptor(b_, corner.column, at.column, k)) descriptors.push_back(word);
        Value fragments =
            left.start ? rows : b_.vec(ir::ValueSpan(b_.components(rows)).subspan(k / step * 4, 4));
        total = b_.sm90_group_multiply(total, fragments, b_.vec(descriptors), factors_of(left.type.scalar),
                                       instr->signed_mask(), instr->across_depth(),
                                       k + step == depth && (is_last || !instr->in_flight()));
      }
      return instr->in_flight() ? total : b_.sm90_group_release(total, rows);
    });
  }

 private:
  // A sum that starts from zero needs no registers cleared.
  Value acquire(ir::ValueSpan words, bool has_arrived) const {
    if (!std::ranges::all_of(words, [](Value word) { return word->equals(0); }))
      return b_.sm90_group_acquire(b_.vec(words));
    if (!has_arrived) b_.sm90_group_acquire(b_.undef(Scalar::i32));
    return b_.undef({words[0]->type.scalar, static_cast<unsigned>(words.size())});
  }

  ir::Builder& b_;
  const cmat::Layout& layout_;
  uint32_t own_columns_, piece_columns_;
};

Slice multiply_tiles(Slicer& slicer, const Instr* instr) {
  ir::Builder& b = slicer.b;
  auto tile_of = [&](Role matrix, Role start, ir::Factor factor) {
    const ir::Type type = instr->arg(matrix)->type;
    const bool by_rows = (Tile::along_depth(type) == ir::Major::row) != any(instr->across_depth() & factor);
    Tile tile =
        Tile::of(type, by_rows ? ir::Major::row : ir::Major::column, instr->type, b.shader.invocations());
    tile.start = instr->arg(start)->is_undef() ? nullptr : instr->arg(start);
    return tile;
  };
  const Tile left = tile_of(Role::a, Role::a_tile, ir::Factor::a),
             right = tile_of(Role::b, Role::b_tile, ir::Factor::b);
  const Spread sum = slicer.spread(instr->arg(Role::c));
  if (WarpGrid(instr->type, b.shader.invocations()).has_warpgroups()) {
    return GroupMultiply(slicer, instr->type)
        .multiply(instr, left, slicer.slice(instr->arg(Role::a)), right, sum.slice);
  }
  auto fragments = [&](const Tile& tile) {
    const cmat::Layout layout = factor_layout(tile.type, sum.layout);
    return Spread{tile.start ? load_tile(b, tile, layout) : slicer.slice(instr->arg(Role::a)), layout};
  };
  const Spread rows = fragments(left);
  return multiply_in_warps(b, rows, fragments(right), sum, instr->signed_mask());
}

// Shared memory is read and written in fragments. Elsewhere they pay only for transposing.
bool access_fragments(Slicer& slicer, const Instr* instr) {
  ir::Builder& b = slicer.b;
  const bool is_store = instr->op == Op::cmat_store;
  const ir::Address address = instr->address();
  const ir::Type type = is_store ? instr->arg(Role::matrix)->type : instr->type;
  const auto fragments = FragmentAccess::of(slicer.layout(type), type, instr->layout());
  const cmat::Tensor tensor(b, instr);
  if (!fragments || !tensor.is_aligned_by_contract(kChunkBytes)) return false;
  auto locate = [&](cmat::Coordinates at, cmat::Position step) { return tensor.address_in_plane(at, step); };
  if (instr->space() != ir::Space::shared || !address.limit->equals(ir::kNoLimit) ||
      !address.enable->equals(1)) {
    if (is_store || !fragments->is_transposed()) return false;
    slicer.define(instr, fragments->load_and_transpose(b, locate, instr->space(), instr->access()));
  } else if (is_store) {
    fragments->store_shared(b, locate, slicer.slice(instr->arg(Role::matrix)));
  } else {
    slicer.define(instr, fragments->load_shared(b, locate));
  }
  return true;
}

bool lower_natively(Slicer& slicer, Instr* instr) {
  switch (instr->op) {
    case Op::cmat_load:
    case Op::cmat_store: return access_fragments(slicer, instr);
    case Op::cmat_muladd:
      if (instr->arg(0)->type.bits() == 32) return false;
      slicer.define(instr,
                    multiply_in_warps(slicer.b, slicer.spread(instr->arg(0)), slicer.spread(instr->arg(1)),
                                      slicer.spread(instr->arg(2)), instr->signed_mask()));
      return true;
    case Op::sm90_tile_store: {
      Value matrix = instr->arg(Role::matrix);
      store_tile(slicer.b, {matrix->type, instr->layout(), instr->swizzle(), instr->arg(Role::tile)},
                 slicer.spread(matrix));
      return true;
    }
    case Op::sm90_tile_multiply: slicer.define(instr, multiply_tiles(slicer, instr)); return true;
    case Op::sm90_tile_await:
      slicer.define(instr, GroupMultiply(slicer, instr->type).release(slicer.slice(instr->arg(0))));
      return true;
    default: return false;
  }
}

// A multiply by a constant matrix sums rows, and all of its columns are equal. The least number of them will
// do.
bool narrow_row_sums(ir::Shader& shader) {
  return ir::rewrite(shader, [&](ir::Builder& b, Instr* instr) -> Value {
    auto is_flat = [](Value matrix) {
      return matrix->op == Op::cmat_construct && matrix->arg(0)->is_constant();
    };
    if (instr->op != Op::cmat_muladd || !is_flat(instr->arg(1)) || !is_flat(instr->arg(2))) return nullptr;
    ir::Type right = instr->arg(1)->type, sum = instr->type;
    const uint32_t columns = 8 * WarpGrid(sum, shader.invocations(sum.scope)).across;
    if (sum.columns == columns) return nullptr;
    right.columns = sum.columns = columns;
    Value factor = b.cmat_construct(right, instr->arg(1)->arg(0)),
          start = b.cmat_construct(sum, instr->arg(2)->arg(0));
    Value spread = b.cmat_reduce(
        instr->type, b.cmat_muladd(sum, instr->arg(0), factor, start, instr->signed_mask(), false),
        ir::Reduction::row);
    const Value pair[] = {shader.add_param(spread, sum.scalar), shader.add_param(spread, sum.scalar)};
    b.fill(spread->region(), [&] { return Values{pair[0]}; });
    return spread;
  });
}

// Quotients and loads come out of the general datapath even when they are uniform. Moved across once, they
// leave the addresses and the counters of a pipeline to the uniform datapath.
bool move_to_uniform_registers(ir::Shader& shader) {
  const analysis::Uniformity uniformity(shader);
  return ir::rewrite(shader, [&](ir::Builder& b, Instr* instr) -> Value {
    const bool divides = (instr->op == Op::udiv || instr->op == Op::umod) && !instr->arg(1)->is_constant();
    const bool loads =
        instr->op == Op::load && instr->space() == ir::Space::global && instr->parent == &shader.body();
    const bool is_words =
        ir::is_integer(instr->type.scalar) && instr->type.bits() >= 32 && !instr->type.is_cmat();
    if (!(divides || loads) || !is_words || !uniformity.is_uniform(instr)) return nullptr;
    return b.sm90_per_warp(b.emit(*instr, instr->type, instr->args()));
  });
}

}  // namespace

void lower_matrices(Compilation& c) {
  if (!ir::any_of(c.shader.body(), [](const Instr* instr) { return instr->is(ir::Trait::cooperative); }))
    return;
  const cmat::LayoutRule layouts = matrix_layout;
  const bool folded = c.run("fold-lengths", cmat::fold_lengths, layouts);
  if (c.run("drop-unclipped-operands", cmat::drop_unclipped_operands) || folded) opt::optimize_source(c);
  c.run("separate-saturation", cmat::separate_saturation);
  c.run("narrow-row-sums", narrow_row_sums);
  if (c.run("merge-clamped-arms", cmat::merge_clamped_arms)) opt::optimize(c);
  if (c.run("widen-steps", widen_steps)) opt::optimize(c);
  const bool is_staged = c.run("stage-factors", stage_factors);
  if (is_staged) {
    c.run("remove-dead-code", opt::remove_dead_code);
    if (c.run("order-workgroups", order_workgroups)) c.run("lower-arguments", lower::arguments);
    c.run("move-to-uniform-registers", move_to_uniform_registers);
  }
  c.run("shrink-matrix-variables", cmat::shrink_variables, layouts);
  c.run("lower-to-slices",
        [&](ir::Shader& shader) { return cmat::lower_to_slices(shader, layouts, &lower_natively); });
  c.run("merge-parameters", opt::merge_parameters);
  if (!is_staged) return;
  // The elements of a run show their loads to be neighbours only once their coordinates have been folded.
  c.run("simplify", opt::simplify, c.caps);
  opt::optimize(c);
  if (c.run("widen-loads", widen_loads)) c.run("remove-dead-code", opt::remove_dead_code);
  c.run("advance-loads", advance_loads);
}

}  // namespace tessera::sm90
