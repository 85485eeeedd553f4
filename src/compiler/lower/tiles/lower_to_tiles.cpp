#include "compiler/lower/tiles/lower_to_tiles.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/tiles/multiply.h"
#include "compiler/lower/tiles/plan.h"
#include "compiler/lower/tiles/reduce.h"
#include "compiler/lower/tiles/storage.h"
#include "compiler/lower/tiles/transfer.h"
#include "util/bits.h"

namespace tessera::tiles {
namespace {

using namespace ir;

class Lowering {
 public:
  Lowering(Shader& shader, const Capabilities& caps, const cmat::LayoutRule& layouts)
      : shader_(shader),
        caps_(caps),
        layouts_(layouts),
        b_(shader),
        cloner_(b_),
        tiles_(b_, caps.lanes),
        plan_(shader, caps),
        storage_(assign_storage(shader, plan_, caps)) {}

  void run() {
    b_.cursor = Cursor::start_of(shader_.body());
    for (const Slot& slot : storage_.slots) {
      slot_tiles_.push_back(slot.format.is_per_row
                                ? tiles_.shape(1, slot.type.rows, slot.format)
                                : tiles_.shape(slot.type.rows, slot.type.columns, slot.format));
    }
    for (Scope owner : {Scope::subgroup, Scope::workgroup}) place_tiles(owner);
    visit(shader_.body(), false);
  }

 private:
  // A subgroup's tiles lie together: a power of two apart, they would compete for the same sets of the cache.
  void place_tiles(Scope owner) {
    const uint32_t variable = shader_.add_variable({"tiles", Space::shared, 0, 64});
    std::vector<std::pair<Tile*, uint64_t>> placed;
    uint64_t size = 0;
    for (size_t i = 0; i < slot_tiles_.size(); ++i) {
      const Slot& slot = storage_.slots[i];
      if ((slot.is_transient ? Scope::workgroup : slot.type.scope) != owner) continue;
      placed.emplace_back(&slot_tiles_[i], std::exchange(size, size + slot_tiles_[i].bytes));
    }
    const uint32_t copies = divide_up(shader_.invocations(), shader_.invocations(owner));
    // Laying variables out refuses one this large.
    shader_.variables[variable].size = std::min<uint64_t>(size * copies, UINT32_MAX);
    Value start = copies > 1 ? tiles_.scale(b_.subgroup_id(), size) : b_.i32(0);
    for (auto [tile, offset] : placed)
      tile->address = b_.unchecked(b_.variable_base(variable), tiles_.add(start, offset));
  }

  const Tile& tile_of(const Instr* matrix) const { return slot_tiles_[storage_.slot_of[matrix]]; }
  bool is_stored(const Instr* matrix) const { return !matrix->is_undef() && !plan_.is_fused(matrix); }

  void visit(Region& region, bool is_joint) {
    for (Instr* instr : region) {
      if (!is_matrix_op(instr)) {
        // The tiles carry them now; what is left of the parameters and results is dead code.
        for (unsigned i = 0; i < instr->arg_count(); ++i) {
          if (instr->arg(i)->type.is_cmat()) instr->set_arg(i, b_.undef(instr->arg(i)->type));
        }
        for (Region& inner : instr->regions()) visit(inner, is_joint || instr->op == Op::collective);
        if (instr->op == Op::collective && instr->region().first == instr->region().last) instr->remove();
        continue;
      }
      b_.stand_in_for(instr);
      if (!plan_.is_fused(instr) && !is_idle_copy(instr)) is_joint ? lower_joint(instr) : lower_own(instr);
      tiles_.release_scratch();
      instr->remove();
    }
  }

  bool is_idle_copy(const Instr* instr) const {
    if (instr->op != Op::cmat_copy) return false;
    const Instr* source = instr->arg(0);
    return source->is_undef() || (is_stored(source) && &tile_of(source) == &tile_of(instr));
  }

  Value element(const Instr* matrix, Coordinates at) {
    if (matrix->is_undef()) return b_.constant(matrix->type.scalar, 0);
    if (plan_.is_fused(matrix)) return compute(matrix, at);
    return tiles_.read(tile_of(matrix), plan_.is_per_row(matrix) ? Coordinates{b_.i32(0), at.row} : at);
  }

  auto elements(const Instr* matrix) {
    return [this, matrix](Coordinates at) { return element(matrix, at); };
  }

  // One element of an element-wise operation.
  Value compute(const Instr* instr, Coordinates at) {
    Values args = instr->op == Op::cmat_map ? Values{at.row, at.column} : Values{};
    for (Value arg : instr->args()) args.push_back(arg->type.is_cmat() ? element(arg, at) : arg);
    if (instr->op == Op::cmat_map) return call(instr, args);
    if (instr->op == Op::cmat_bitcast) return b_.bitcast(instr->type.scalar, args[0]);
    if (!instr->has(Attribute::alu_op)) return args[0];
    const Mode outer = std::exchange(b_.mode, instr->mode);
    Value value = b_.alu(instr->alu_op(), args, instr->type.scalar);
    b_.mode = outer;
    return value;
  }

  // The shader's function must not see the padding.
  Value call(const Instr* map, ValueSpan args) {
    auto inlined = [&] { return cloner_.inline_region(map, args); };
    if (map->type.columns % tiles_.lanes == 0) return inlined()[0];
    return b_.if_else(b_.ult(args[1], map->type.columns), inlined,
                      [&] { return Values{b_.undef(map->type.scalar)}; })[0];
  }

  // In a collective.
  void lower_joint(Instr* instr) {
    switch (instr->op) {
      case Op::cmat_load: return load(tiles_, instr, tile_of(instr), elements(b_.undef(instr->type)));
      case Op::cmat_load_tensor:
      case Op::cmat_load_blocks:
        return load(tiles_, instr, tile_of(instr), elements(instr->arg(Role::matrix)));
      case Op::cmat_store:
      case Op::cmat_store_tensor: {
        const Instr* matrix = instr->arg(Role::matrix);
        return store(tiles_, instr, elements(matrix),
                     is_stored(matrix) && !plan_.is_per_row(matrix) ? &tile_of(matrix) : nullptr);
      }
      case Op::cmat_muladd: return plan_.is_per_row(instr) ? lower_row_sum(instr) : lower_multiply(instr);
      case Op::cmat_reduce: return reduce(tiles_, instr, elements(instr->arg(0)), tile_of(instr));
      case Op::cmat_transpose:
        return tiles_.fill_from(tile_of(instr), Major::column, elements(instr->arg(0)));
      default:
        return tiles_.fill_from(tile_of(instr), Major::row, [&](Coordinates at) {
          return compute(instr, plan_.is_per_row(instr) ? Coordinates{at.column, at.row} : at);
        });
    }
  }

  void lower_row_sum(const Instr* muladd) {
    const Instr* left = muladd->arg(Role::a);
    sum_rows(tiles_, left->type, elements(left), [&](Value rows, Value sums) {
      auto widened = [&](Role role) {
        return b_.f2f(Scalar::f32, element(muladd->arg(role), {rows, b_.i32(0)}));
      };
      Value factor = widened(Role::b);
      tiles_.write(tile_of(muladd), {b_.i32(0), rows},
                   b_.f2f(muladd->type.scalar, b_.ffma(sums, factor, widened(Role::c))));
    });
  }

  void lower_multiply(Instr* muladd) {
    waiting_.push_back(muladd);
    if (plan_.joins_next(muladd)) return;
    auto addends = [&](Value addend, Coordinates at) { return element(addend, at); };
    Product product{muladd, choose_method(caps_, muladd), {}, {}, addends};
    for (Value link : plan_.chain(muladd)) product.a.push_back(operand(link->arg(Role::a), product.method.a));
    for (Value member : std::exchange(waiting_, {})) {
      const Values links = plan_.chain(member);
      Product::Output output{{}, tile_of(member), links.front()->arg(Role::c)};
      for (Value link : links) output.b.push_back(operand(link->arg(Role::b), product.method.b));
      product.outputs.push_back(std::move(output));
    }
    multiply(tiles_, caps_, product);
  }

  Tile operand(const Instr* matrix, Format format) {
    if (is_stored(matrix) && tile_of(matrix).format == format) return tile_of(matrix);
    const Tile converted = tiles_.in_scratch(tiles_.shape(matrix->type.rows, matrix->type.columns, format));
    tiles_.fill_from(converted, Major::row, elements(matrix));
    return converted;
  }

  // By each invocation, on the elements that the layout gives it.
  void lower_own(Instr* instr) {
    const Type type = instr->type.is_cmat()
                          ? instr->type
                          : instr->arg(instr->op == Op::store ? Role::value : Role::matrix)->type;
    const cmat::Layout layout = layouts_(type, shader_.invocations(type.scope));
    Value invocation = cmat::invocation_in(b_, type.scope);
    auto at = [&](Value index) { return layout.position(b_, invocation, index); };
    // Where invocations hold copies of an element, they would all update the one in the tile.
    auto write = [&](Value index, Value value) {
      tiles_.write(tile_of(instr), at(index), value, cmat::is_first_copy(b_, layout.invocation, invocation));
    };
    const uint32_t size = byte_size(type.scalar);
    auto in_variable = [&](Value index) { return b_.advance(instr->address(), tiles_.scale(index, size)); };

    switch (instr->op) {
      case Op::cmat_extract: {
        const Instr* matrix = instr->arg(0);
        return instr->replace_with(element(matrix, analysis::has_equal_elements(matrix)
                                                       ? Coordinates{b_.i32(0), b_.i32(0)}
                                                       : at(instr->arg(Role::index))));
      }
      case Op::cmat_insert: return write(instr->arg(Role::index), instr->arg(Role::value));
      default: break;
    }
    tiles_.repeat(layout.length(), 1, [&](Value index) {
      if (instr->op == Op::store) {
        b_.store(in_variable(index), element(instr->arg(Role::value), at(index)), Space::local, size);
      } else {
        write(index, instr->op == Op::load ? b_.load(type.scalar, in_variable(index), Space::local, size)
                                           : compute(instr, at(index)));
      }
    });
  }

  Shader& shader_;
  const Capabilities& caps_;
  const cmat::LayoutRule& layouts_;
  Builder b_;
  Cloner cloner_;
  TileBuilder tiles_;
  Plan plan_;
  Storage storage_;
  std::vector<Tile> slot_tiles_;
  // Multiplies that will be emitted with the next.
  Values waiting_;
};

}  // namespace

bool lower_to_tiles(Shader& shader, const Capabilities& caps, const cmat::LayoutRule& layouts) {
  if (!any_of(shader.body(), [](const Instr* instr) { return instr->type.is_cmat() || is_matrix_op(instr); }))
    return false;
  Lowering(shader, caps, layouts).run();
  return true;
}

}  // namespace tessera::tiles
