// Splits a long chain of float additions into a few shorter ones, where the chain would leave the processor
// waiting. Vulkan allows it unless the shader says `precise`.
#include <algorithm>
#include <bit>
#include <vector>

#include "compiler/ir/walk.h"
#include "compiler/simd/passes.h"

namespace tessera::simd {
namespace {

using namespace ir;

constexpr uint32_t kMinChainLength = 6;
constexpr uint32_t kMaxChains = 4;
// How many other instructions the processor could run while one link waits for the last.
constexpr uint32_t kSlotsPerLink = 8;

class SumSplitter {
 public:
  explicit SumSplitter(Shader& shader)
      : b_(shader), uses_(count_uses(shader)), length_(shader), goes_on_(shader) {}

  bool visit(Region& region) {
    bool changed = false;
    uint32_t work = 0;
    Values ends;
    for (Instr* instr : region) {
      for (Region& inner : instr->regions()) changed |= visit(inner);
      if (instr->is(Trait::alu) && is_float(instr->type.scalar)) ++work;
      if (!is_link(instr)) continue;
      Value earlier = instr->arg(sum_operand(instr));
      length_[instr] = length_before(instr, earlier) + 1;
      if (length_[instr] > 1) goes_on_[earlier] = true;
      if (length_[instr] >= 2 * kMinChainLength) ends.push_back(instr);
    }
    for (Instr* end : ends) {
      const uint32_t wanted =
          std::min({kMaxChains, length_[end] / kMinChainLength, 2 * kSlotsPerLink * length_[end] / work});
      if (goes_on_[end] || kSlotsPerLink * length_[end] < 3 * work / 2 || wanted < 2) continue;
      split(end, std::bit_floor(wanted));
      changed = true;
    }
    return changed;
  }

 private:
  static bool is_link(const Instr* instr) {
    return (instr->op == Op::fadd || instr->op == Op::ffma) &&
           !any(instr->mode & (Mode::exact | Mode::keep_specials));
  }

  uint32_t length_before(const Instr* link, const Instr* operand) {
    return operand->parent == link->parent && uses_[operand] == 1 ? length_[operand] : 0;
  }

  unsigned sum_operand(const Instr* link) {
    if (link->op == Op::ffma) return 2;
    return length_before(link, link->arg(1)) > length_before(link, link->arg(0)) ? 1 : 0;
  }

  // Each link adds to the one `chains` before it. What the whole chain started from, often a loop's
  // accumulator, stays in the first.
  void split(Instr* end, uint32_t chains) {
    Values links(length_[end]);
    std::vector<unsigned> operands(links.size());
    Instr* link = end;
    for (size_t i = links.size(); i-- > 0; link = link->arg(operands[i]))
      links[i] = link, operands[i] = sum_operand(link);

    Values sums(chains);
    sums[0] = links[0];
    for (size_t i = 1; i < links.size(); ++i) {
      b_.stand_in_for(links[i]);
      Value& sum = sums[i % chains];
      Value a = links[i]->arg(operands[i] == 0 ? 1 : 0), c = links[i]->arg(1);
      if (links[i]->op == Op::ffma) {
        sum = sum ? b_.ffma(a, c, sum) : b_.fmul(a, c);
      } else {
        sum = sum ? b_.fadd(sum, a) : a;
      }
    }
    for (size_t half = chains / 2; half != 0; half /= 2) {
      for (size_t i = 0; i < half; ++i) sums[i] = b_.fadd(sums[i], sums[i + half]);
    }
    end->replace_with(sums[0]);
    for (size_t i = 1; i + 1 < links.size(); ++i) links[i]->remove();
  }

  Builder b_;
  const ValueMap<uint32_t> uses_;
  // Of the chain that ends with each link.
  ValueMap<uint32_t> length_;
  ValueMap<bool> goes_on_;
};

}  // namespace

bool split_sums(Shader& shader) { return SumSplitter(shader).visit(shader.body()); }

}  // namespace tessera::simd
