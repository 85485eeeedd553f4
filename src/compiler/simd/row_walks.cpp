// Where each invocation walks along a row of its own, one element for each iteration, every load is a gather.
// A gather fetches 16 bytes for a lane at the price of one, so such a loop takes that many at a time.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

constexpr uint32_t kMaxCopies = 8;

// By how much a value grows in each iteration, if by a constant.
std::optional<int64_t> growth(const Instr* loop, const Instr* value, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 6;
  if (!value->is_inside(loop)) return 0;
  if (value->op == Op::param) {
    const Instr* next = loop->region().last->arg(value->index());
    if (next->op != Op::iadd || next->arg(0) != value || !next->arg(1)->is_constant()) return std::nullopt;
    return next->arg(1)->signed_value();
  }
  if (depth == kMaxDepth || (value->op != Op::iadd && value->op != Op::imul && value->op != Op::ishl))
    return std::nullopt;
  const std::optional<int64_t> first = growth(loop, value->arg(0), depth + 1);
  if (!first) return std::nullopt;
  if (value->op == Op::iadd) {
    const std::optional<int64_t> second = growth(loop, value->arg(1), depth + 1);
    return second ? std::optional(*first + *second) : std::nullopt;
  }
  if (!value->arg(1)->is_constant()) return std::nullopt;
  const uint64_t factor =
      value->op == Op::imul ? value->arg(1)->bits() : uint64_t{1} << value->arg(1)->bits() % 32;
  return static_cast<int32_t>(*first * factor);
}

}  // namespace

bool unroll_row_walks(Shader& shader, uint32_t lanes) {
  std::optional<analysis::Uniformity> uniformity;
  return opt::unroll_partly(shader, [&](const Instr* loop) {
    uint32_t copies = 1;
    for_each_inside(loop, [&](const Instr* load) {
      if (load->op != Op::load || load->space() == Space::local || load->type.bytes() >= kWidestGather)
        return;
      const Instr* offset = load->arg(Role::offset);
      if (growth(loop, offset) != load->type.bytes()) return;
      if (!uniformity) uniformity.emplace(shader, analysis::UniformityOptions{.lanes = lanes});
      if (uniformity->is_uniform(offset)) return;
      // An unknown pitch is guessed to be one element, but rows that overlap are rare.
      const analysis::LaneShape shape = uniformity->shape(offset);
      if (shape.is_certain() && std::abs(shape.offset_in_run(1)) <= load->type.bytes()) return;
      copies = std::max(copies, std::min(kMaxCopies, kWidestGather / load->type.bytes()));
    });
    return copies;
  });
}

}  // namespace tessera::simd
