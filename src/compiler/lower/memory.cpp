// Places variables, and drops the bounds checks that a target can do without.
#include "compiler/lower/memory.h"

#include <algorithm>
#include <map>

#include "compiler/ir/walk.h"
#include "tessera/compiler.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::lower {
namespace {

using namespace ir;

constexpr uint64_t kMaxLocalBytes = 4 << 20;
constexpr uint32_t kWidestAccess = 64;

struct Placement {
  std::vector<uint64_t> offsets;
  uint64_t end = 0;
  uint64_t gaps = 0;
};

Placement place(const Shader& shader, Space space, uint64_t start) {
  std::vector<bool> is_used(shader.variables.size());
  for_each(shader.body(), [&](const Instr* instr) {
    if (instr->op == Op::variable_base)
      is_used[instr->variable()] = shader.variables[instr->variable()].space == space;
  });

  // An alias group, or a variable on its own.
  struct Block {
    uint32_t size = 0;
    uint32_t align = 4;
    uint64_t offset = 0;
  };
  std::map<int64_t, Block> blocks;
  auto block_of = [&](uint32_t index) -> Block& {
    const uint32_t group = shader.variables[index].alias_group;
    return blocks[group != 0 ? -int64_t{group} : int64_t{index}];
  };
  for (uint32_t i = 0; i < is_used.size(); ++i) {
    if (!is_used[i]) continue;
    const Variable& variable = shader.variables[i];
    Block& block = block_of(i);
    block.size = std::max(block.size, variable.size);
    // Wide accesses want alignment.
    const uint32_t natural =
        space == Space::shared ? std::min(kWidestAccess, block.size & (0 - block.size)) : 4;
    block.align = std::max({block.align, variable.align, natural});
  }

  std::vector<Block*> order;
  for (auto& [key, block] : blocks) order.push_back(&block);
  // Shaders in use (ggml's flash attention) write past a shared array, and get away with it when the one
  // that they use next follows it. So only blocks that would leave large gaps are moved to the front.
  const uint32_t tolerated = space == Space::shared ? kWidestAccess : 0;
  std::stable_sort(order.begin(), order.end(), [&](const Block* a, const Block* b) {
    return std::max(a->align, tolerated) > std::max(b->align, tolerated);
  });
  Placement placement{std::vector<uint64_t>(is_used.size()), start};
  for (Block* block : order) {
    block->offset = align_up(placement.end, block->align);
    placement.gaps += block->offset - placement.end;
    placement.end = block->offset + block->size;
  }
  for (uint32_t i = 0; i < is_used.size(); ++i) {
    if (is_used[i]) placement.offsets[i] = block_of(i).offset;
  }
  return placement;
}

}  // namespace

uint64_t shared_bytes(const Shader& shader) { return place(shader, Space::shared, shader.shared_size).end; }

uint64_t declared_shared_bytes(const Shader& shader) {
  const Placement placement = place(shader, Space::shared, shader.shared_size);
  return placement.end - placement.gaps;
}

bool lay_out_variables(Shader& shader) {
  const Placement shared = place(shader, Space::shared, shader.shared_size);
  const Placement local = place(shader, Space::local, shader.local_size);
  if (local.end > kMaxLocalBytes) {
    throw CompileError(
        concat("an invocation's variables take ", local.end, " bytes, over the limit of ", kMaxLocalBytes));
  }
  if (shared.end > INT32_MAX) throw CompileError("a workgroup's variables and matrices take over 2 GiB");
  shader.shared_size = shared.end;
  shader.local_size = align_up(local.end, 4);
  return rewrite(shader, [&](Builder& b, Instr* instr) -> Value {
    if (instr->op == Op::declare) return b.undef();
    if (instr->op != Op::variable_base) return nullptr;
    const bool is_shared = shader.variables[instr->variable()].space == Space::shared;
    return b.i64((is_shared ? shared : local).offsets[instr->variable()]);
  });
}

bool drop_bounds_checks(Shader& shader, RobustBuffers robust_buffers) {
  return rewrite(shader, [&](Builder& b, Instr* instr) -> Value {
    if (!instr->is(Trait::addressed) || instr->space() == Space::argument) return nullptr;
    const bool is_buffer = instr->arg(Role::limit)->op == Op::descriptor_read;
    if (instr->space() == Space::global && (!is_buffer || robust_buffers == RobustBuffers::yes))
      return nullptr;
    instr->set_arg(Role::limit, b.i32(kNoLimit));
    return instr;
  });
}

}  // namespace tessera::lower
