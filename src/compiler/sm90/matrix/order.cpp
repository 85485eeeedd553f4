// Renumbers workgroups so that those running at once form a block of tiles, not a strip, and share more of
// their factors in the second-level cache.
#include "compiler/ir/walk.h"
#include "compiler/opt/effects.h"
#include "compiler/sm90/matrix/lower.h"

namespace tessera::sm90 {
namespace {

using ir::Instr;
using ir::Op;
using ir::Value;

// About the square root of the number of workgroups that a GPU runs at once.
constexpr uint32_t kBandHeight = 16;

bool is_id(const Instr* instr, uint32_t axis) {
  return instr->op == Op::workgroup_id && instr->axis() == axis;
}

// A shader that waits for other workgroups may count on the order in which they start.
bool may_communicate(const Instr* instr) {
  if (!instr->is(ir::Trait::addressed) || instr->space() != ir::Space::global) return false;
  return !instr->has(ir::Attribute::access) ||
         opt::has_access(instr, ir::Access::coherent | ir::Access::ordered);
}

// Whether a loop copies from addresses that depend on this ID.
bool places_copies(const ir::Shader& shader, uint32_t axis) {
  ir::ValueMap<bool> depends(shader);
  bool found = false;
  ir::for_each(shader.body(), [&](const Instr* instr) {
    depends[instr] = is_id(instr, axis);
    for (Value arg : instr->args()) depends[instr] = depends[instr] || depends[arg];
    if (instr->op == Op::sm90_copy) found |= depends[instr];
  });
  return found;
}

}  // namespace

bool order_workgroups(ir::Shader& shader) {
  if (ir::any_of(shader.body(), &may_communicate) || !places_copies(shader, 0) || !places_copies(shader, 1))
    return false;
  ir::Values ids;
  ir::for_each(shader.body(), [&](Instr* instr) {
    if (is_id(instr, 0) || is_id(instr, 1)) ids.push_back(instr);
  });
  // Each band of rows is walked down its columns.
  ir::Builder b(shader, ir::Cursor::start_of(shader.body()));
  Value x = b.workgroup_id(0), y = b.workgroup_id(1);
  Value top = b.iand(y, ~(kBandHeight - 1));
  Value height = b.umin(b.isub(b.workgroup_count(1), top), kBandHeight);
  Value index = b.iadd(b.imul(b.isub(y, top), b.workgroup_count(0)), x);
  Value column = b.udiv(index, height);
  const Value renumbered[] = {column, b.iadd(top, b.isub(index, b.imul(column, height)))};
  for (Instr* id : ids) id->replace_with(renumbered[id->axis()]);
  return true;
}

}  // namespace tessera::sm90
