// Gives each local variable a row of scratch for each of its cells, with a place in the row for each
// invocation. An access at a uniform offset is then one vector.
#include <algorithm>
#include <bit>
#include <map>

#include "compiler/ir/walk.h"
#include "compiler/simd/lane_builder.h"
#include "compiler/simd/lockstep.h"
#include "compiler/simd/passes.h"
#include "tessera/compiler.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::simd {
namespace {

using namespace ir;

constexpr uint64_t kMaxScratchBytes = 1 << 30;

struct Array {
  uint32_t bytes = 0;
  // The widest unit that every access is made of.
  uint32_t cell = 8;
  Values accesses;
};

Type stored_type(const Instr* access) {
  const Type type = access->op == Op::load ? access->type : access->arg(Role::value)->type;
  return type.scalar == Scalar::boolean ? type.with(Scalar::i32) : type;
}

class Interleaver {
 public:
  Interleaver(Shader& shader, uint32_t lanes) : shader_(shader), b_(shader, lanes) {}

  bool run() {
    Values own, collective;
    collect(shader_.body(), own, collective);
    if (own.empty() && collective.empty()) return false;

    // Without barriers, a subgroup is done with its variables before the next one starts.
    const ValueMap<Level> levels =
        find_lockstep(shader_, b_.width, [](const Instr*, Level) { return false; });
    const bool has_barriers = levels[shader_.entry()] == Level::workgroup;
    b_.cursor = Cursor::start_of(shader_.body());
    Value owner = has_barriers ? b_.local_invocation_index() : b_.subgroup_invocation();
    const uint32_t owners = has_barriers ? shader_.invocations() : shader_.subgroup_size;
    // An odd number of vectors, so that one slice's cells do not crowd into a few cache sets.
    for (const auto& [base, array] : find_arrays(own)) place(array, owner, owners | b_.width);
    for (const auto& [base, array] : find_arrays(collective)) place(array, b_.lane_index(), b_.width);
    shader_.local_size = 0;
    return true;
  }

 private:
  static void collect(const Region& region, Values& accesses, Values& in_collectives) {
    for (Instr* instr : region) {
      if (instr->is(Trait::addressed) && instr->space() == Space::local) accesses.push_back(instr);
      for (const Region& inner : instr->regions()) {
        collect(inner, instr->op == Op::collective ? in_collectives : accesses, in_collectives);
      }
    }
  }

  // Where a pointer's variable is known only at run time, all local memory is one array.
  void merge_variables(ValueSpan accesses) {
    for (Instr* access : accesses) {
      b_.stand_in_for(access);
      const Address old = access->address();
      Value fits = b_.uge(b_.isub(old.limit, b_.umin(old.offset, old.limit)), stored_type(access).bytes());
      access->set_address({b_.i64(0), b_.iadd(b_.u2u(Scalar::i32, old.base), old.offset),
                           b_.i32(shader_.local_size), b_.both(old.enable, fits)});
    }
  }

  std::map<uint64_t, Array> find_arrays(ValueSpan accesses) {
    auto is_known = [](const Instr* access) {
      return access->arg(Role::base)->is_constant() && access->arg(Role::limit)->is_constant();
    };
    if (!std::ranges::all_of(accesses, is_known)) merge_variables(accesses);
    std::map<uint64_t, Array> arrays;
    for (Instr* access : accesses) {
      const uint64_t base = access->arg(Role::base)->bits();
      Array& array = arrays[base];
      const uint64_t room = shader_.local_size - std::min<uint64_t>(base, shader_.local_size);
      array.bytes = std::max<uint32_t>(array.bytes, std::min(access->arg(Role::limit)->bits(), room));
      array.cell = std::min({array.cell, byte_size(stored_type(access).scalar), access->align()});
      array.accesses.push_back(access);
    }
    return arrays;
  }

  void place(const Array& array, Value owner, uint32_t row_length) {
    const uint32_t cell = array.cell;
    Value base = reserve_scratch(shader_, uint64_t{array.bytes} * row_length);
    for (Instr* access : array.accesses) {
      b_.stand_in_for(access);
      const Address old = access->address();
      const uint32_t limit = std::min<uint64_t>(old.limit->bits(), array.bytes) / cell * cell;
      Value offset = b_.iadd(b_.imul(old.offset, row_length), b_.imul(owner, cell));
      move(access, {base, offset, b_.i32(limit * row_length), old.enable}, cell, row_length * cell);
    }
  }

  void move(Instr* access, const Address& address, uint32_t cell, uint32_t pitch) {
    const Type type = stored_type(access);
    const Type in_cells(byte_size(type.scalar) == cell ? type.scalar : integer_of_size(cell * 8),
                        type.bytes() / cell);
    if (access->op == Op::load) {
      Values cells(in_cells.rows);
      for (uint32_t i = 0; i < cells.size(); ++i) {
        cells[i] = b_.load(in_cells.scalar, b_.advance(address, i * pitch), Space::shared, cell);
      }
      Values values = b_.components(b_.reinterpret(b_.vec(cells), type));
      for (Value& value : values) value = type == access->type ? value : b_.ine(value, 0);
      return access->replace_with(b_.vec(values));
    }
    Values values = b_.components(access->arg(Role::value));
    for (Value& value : values) value = value->type == type.scalar ? value : b_.select(value, 1, 0);
    const Values cells = b_.components(b_.reinterpret(b_.vec(values), in_cells));
    for (uint32_t i = 0; i < cells.size(); ++i)
      b_.store(b_.advance(address, i * pitch), cells[i], Space::shared, cell);
    access->remove();
  }

  Shader& shader_;
  LaneBuilder b_;
};

}  // namespace

Value reserve_scratch(Shader& shader, uint64_t bytes) {
  const uint64_t base = align_up(uint64_t{shader.shared_size}, 64);
  if (base + bytes > kMaxScratchBytes) {
    throw CompileError(concat("a workgroup's variables take ", base + bytes, " bytes, over the limit of ",
                              kMaxScratchBytes));
  }
  shader.shared_size = base + bytes;
  return shader.constant(Scalar::i64, base);
}

bool interleave_locals(Shader& shader, uint32_t lanes) {
  return shader.local_size != 0 && Interleaver(shader, lanes).run();
}

}  // namespace tessera::simd
