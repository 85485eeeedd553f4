// Gives straight-line code whose addresses have likely shapes a second version, in which they are certain,
// and one test that chooses. The quick version has no vector arithmetic for addresses and no test at each
// access; the other has plain gathers, out of the way.
#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/walk.h"
#include "compiler/simd/assumptions.h"
#include "compiler/simd/lockstep.h"
#include "compiler/simd/passes.h"
#include "compiler/simd/windows.h"

namespace tessera::simd {
namespace {

using namespace ir;

// How many instructions may be copied for each access that gains.
constexpr size_t kCopiesPerAccess = 64;

class Speculator {
 public:
  Speculator(Shader& shader, uint32_t lanes)
      : b_(shader, lanes),
        uniformity_(shader, {.lanes = lanes}),
        uses_(count_uses(shader)),
        stretch_of_(shader),
        cloner_(b_) {}

  bool run() {
    visit(b_.shader.body());
    return changed_;
  }

 private:
  void visit(Region& region) {
    const Instr* marker = nullptr;
    Values stretch;
    for (Instr* instr : region) {
      if (!instr->is(Trait::construct | Trait::jump) && !is_cross_lane(instr)) {
        stretch.push_back(instr);
        continue;
      }
      version(std::exchange(stretch, {}), marker);
      if (instr->op == Op::interleave || instr->op == Op::barrier)
        marker = instr->op == Op::interleave ? instr : nullptr;
      for (Region& inner : instr->regions()) visit(inner);
    }
  }

  bool is_in_doubt(const Instr* value) const {
    return uniformity_.shape(value).offsets != nullptr && !uniformity_.shape(value).holds;
  }

  // The one operand of an access that differs between lanes, if its shape is only likely.
  std::optional<Role> doubtful_operand(const Instr* instr) const {
    if (instr->op != Op::load && instr->op != Op::store) return std::nullopt;
    const Address address = instr->address();
    if (uniformity_.is_uniform(address.base) == uniformity_.is_uniform(address.offset)) return std::nullopt;
    const Role role = uniformity_.is_uniform(address.base) ? Role::offset : Role::base;
    return is_in_doubt(instr->arg(role)) && uniformity_.is_uniform(address.limit) ? std::optional(role)
                                                                                  : std::nullopt;
  }

  void version(Values stretch, const Instr* marker) {
    if (std::ranges::none_of(stretch, [&](Value instr) { return doubtful_operand(instr).has_value(); }))
      return;
    stretch.erase(stretch.begin(), std::ranges::find_if(stretch, [&](Value instr) {
                    return is_in_doubt(instr) || doubtful_operand(instr);
                  }));
    const uint32_t id = ++stretches_;
    for (Value instr : stretch) stretch_of_[instr] = id;
    const auto is_later = [&](const Instr* value) { return stretch_of_[value] == id; };
    Assumptions assumptions(b_, uniformity_, is_later);

    Values gaining;
    for (Instr* instr : stretch) {
      const std::optional<Role> role = doubtful_operand(instr);
      const std::optional<analysis::LaneShape> shape =
          role ? assumptions.shape(instr->arg(*role)) : std::nullopt;
      if (shape && (shape->is_flat() || Windows::plan(instr, *shape, b_.width))) gaining.push_back(instr);
    }
    if (gaining.empty()) return;
    const size_t most = kCopiesPerAccess * gaining.size();
    // The natural end has the fewest values to merge.
    if (stretch.size() > most) {
      auto end = std::ranges::find(stretch, gaining.back()) + 1;
      while (end != stretch.end() && (*end)->op == Op::extract) ++end;
      stretch.erase(end, stretch.end());
    }
    if (stretch.size() <= most) branch(stretch, gaining, assumptions, marker);
  }

  Values find_exports(ValueSpan stretch) {
    for (const Instr* instr : stretch) {
      for (Value arg : instr->args()) --uses_[arg];
    }
    Values exports;
    std::ranges::copy_if(stretch, std::back_inserter(exports),
                         [&](Value instr) { return uses_[instr] != 0; });
    for (const Instr* instr : stretch) {
      for (Value arg : instr->args()) ++uses_[arg];
    }
    return exports;
  }

  // Moves a value and its operands before the branch, where a merge cannot cost it its shape.
  void lift(Value value, Instr* position) {
    if (stretch_of_[value] != stretches_) return;
    stretch_of_[value] = 0;
    for (Value arg : value->args()) lift(arg, position);
    value->remove();
    position->parent->insert_before(position, value);
  }

  void copy_with_certain_shapes(ValueSpan stretch, ValueSpan gaining, Assumptions& assumptions) {
    for (Instr* instr : stretch) {
      if (gaining.empty() || instr != gaining.front()) {
        cloner_.clone(instr);
        continue;
      }
      gaining = gaining.subspan(1);
      const Role role = *doubtful_operand(instr);
      Value varying = instr->arg(role);
      Value base = assumptions.base(varying, [&](Value value) { return cloner_[value]; });
      Value offsets = b_.offsets(varying->type.scalar, *assumptions.shape(varying)->offsets);
      Value address = offsets->is_constant() ? base : b_.emit({Op::iadd}, base->type, {base, offsets});
      cloner_.clone(instr)->set_arg(role, address);
    }
  }

  Values components_of(ValueSpan values, FunctionRef<Value(Value)> map) {
    Values all;
    for (Value value : values) {
      for (Value component : b_.components(map(value))) all.push_back(component);
    }
    return all;
  }

  void branch(Values stretch, ValueSpan gaining, Assumptions& assumptions, const Instr* marker) {
    b_.stand_in_for(stretch.front());
    for (Instr* access : gaining) assumptions.assume(access->arg(*doubtful_operand(access)));
    Value condition = assumptions.test();
    Instr* choice = b_.if_(marker ? b_.vote_all(condition) : condition);

    Values exports = find_exports(stretch), lifted;
    auto has_shape = [&](Value value) {
      return uniformity_.shape(value).offsets != nullptr && assumptions.is_available(value);
    };
    std::ranges::copy_if(exports, std::back_inserter(lifted), has_shape);
    for (Value value : lifted) lift(value, choice);
    auto is_lifted = [&](Value value) { return stretch_of_[value] == 0; };
    std::erase_if(exports, is_lifted);
    std::erase_if(stretch, is_lifted);

    b_.fill(choice->region(0), [&] {
      if (marker) cloner_.clone(marker);
      copy_with_certain_shapes(stretch, gaining, assumptions);
      return components_of(exports, [&](Value value) { return cloner_[value]; });
    });
    b_.fill(choice->region(1), [&] {
      b_.unlikely();
      for (Instr* instr : stretch) cloner_.clone(instr);
      return components_of(exports, [&](Value value) { return cloner_[value]; });
    });
    for (Instr* instr : stretch) cloner_.map(instr, nullptr), instr->remove();
    b_.cursor = Cursor::after(choice);
    ValueSpan results = choice->results();
    for (Value value : exports) {
      value->replace_with(b_.vec(results.first(value->type.rows)));
      results = results.subspan(value->type.rows);
    }
    changed_ = true;
  }

  LaneBuilder b_;
  const analysis::Uniformity uniformity_;
  ValueMap<uint32_t> uses_;
  ValueMap<uint32_t> stretch_of_;
  uint32_t stretches_ = 0;
  Cloner cloner_;
  bool changed_ = false;
};

}  // namespace

bool speculate_on_shapes(Shader& shader, uint32_t lanes) { return Speculator(shader, lanes).run(); }

}  // namespace tessera::simd
