// The hardware checks no bounds, but a load can be told to give zeros and anything can be guarded.
#include "compiler/sm90/passes.h"

#include "compiler/ir/walk.h"
#include "compiler/sm90/matrix/tile.h"

namespace tessera::sm90 {

using namespace ir;

namespace {

uint32_t bytes_accessed(const Instr* instr) {
  if (instr->op == Op::sm90_copy) return kChunkBytes;
  return (instr->type.is_none() ? instr->arg(Role::value) : instr)->type.bytes();
}

}  // namespace

bool lower_limits(Shader& shader) {
  return rewrite(shader, [](Builder& b, Instr* instr) -> Value {
    if (!instr->is(Trait::addressed) || instr->address().limit->equals(kNoLimit)) return nullptr;
    Address address = instr->address();
    // One comparison for each access: the rest depends on the limit alone.
    const uint32_t extra = bytes_accessed(instr) - 1;
    Value end = b.isub(b.umax(address.limit, extra), extra);
    address.enable = b.iand(address.enable, b.ult(address.offset, end));
    address.limit = b.i32(kNoLimit);
    instr->set_address(address);
    return instr;
  });
}

}  // namespace tessera::sm90
