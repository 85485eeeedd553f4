// Plans the pipelines: where each factor comes from, which multiplies overlap, and how deep the ring is.
#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/prepare.h"
#include "compiler/lower/memory.h"
#include "compiler/opt/effects.h"
#include "compiler/sm90/instruction.h"
#include "compiler/sm90/matrix/fragments.h"
#include "compiler/sm90/matrix/lower.h"
#include "compiler/sm90/matrix/pipeline.h"
#include "tessera/compiler.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::sm90 {
namespace {

using ir::Instr;
using ir::Op;
using ir::Orders;
using ir::Value;
using Source = Factor::Source;

constexpr uint32_t kSharedPerProcessor = 228 << 10, kRegistersPerProcessor = 64 << 10;
constexpr uint32_t kMaxFactorWords = 64;
constexpr uint32_t kMaxSlots = 8, kSlotsToSpareOne = 4;

bool is_step(const Instr* instr) {
  return instr->op == Op::cmat_muladd && instr->type.scope == ir::Scope::workgroup;
}
bool holds_step(const Instr* instr) { return ir::any_inside(instr, &is_step); }

uint32_t factor_bytes(const Instr* muladd) {
  return Tile::most_bytes(muladd->arg(0)->type) + Tile::most_bytes(muladd->arg(1)->type);
}

// What the shader's variables, and the lowering of its other matrix operations, leave.
uint32_t free_shared_memory(const ir::Shader& shader) {
  const bool exchanges = ir::any_of(shader.body(), [](const Instr* instr) {
    return instr->op == Op::cmat_reduce || instr->op == Op::cmat_transpose || instr->op == Op::cmat_part;
  });
  // The shader's variables may be placed on both sides of the tiles, and so be padded twice.
  const uint64_t variables = lower::shared_bytes(shader);
  const uint64_t padded = variables != 0 ? align_up(variables, kTileAlignment) + kTileAlignment : 0;
  const uint64_t taken = kSharedBase + padded + (exchanges ? cmat::kExchangeBytes : 0);
  return taken < kSharedPerProcessor ? kSharedPerProcessor - taken : 0;
}

void split_oversized_steps(ir::Shader& shader) {
  const uint32_t available = free_shared_memory(shader);
  ir::rewrite(shader, [&](ir::Builder& b, Instr* instr) -> Value {
    if (!is_step(instr) || factor_bytes(instr) <= available) return nullptr;
    ir::Type left = instr->arg(0)->type, right = instr->arg(1)->type;
    const uint32_t least = kDepthBytes * 8 / left.bits();
    // The parts pass through registers, and are exchanged between warps.
    while (Tile::most_bytes(left) + Tile::most_bytes(right) + cmat::kExchangeBytes > available) {
      if (left.columns == least) {
        throw CompileError(concat("the shader's shared variables leave ", available,
                                  " bytes, too few to multiply into ", instr->type));
      }
      left.columns = right.rows = std::bit_floor(left.columns - 1U);
    }
    return cmat::split_along_depth(b, instr, left.columns);
  });
}

bool is_plain_load(const Instr* matrix) {
  if (!cmat::is_matrix_access(matrix) || opt::has_effect(matrix) || ir::any_inside(matrix, &opt::has_effect))
    return false;
  return !cmat::may_clip(matrix) || matrix->arg(ir::Role::matrix)->is_undef();
}

// Whether a load gives the same at a later position, in its own region or one nested there.
bool can_delay(const Instr* load, const Instr* position) {
  const Orders read = spaces_read(load);
  for (const Instr* instr = position; read != Orders::none && instr != load;) {
    const bool goes_up = instr->prev == nullptr;
    instr = goes_up ? instr->parent->owner : instr->prev;
    if ((!goes_up || instr->op == Op::loop) && any(spaces_changed(instr) & read)) return false;
  }
  return true;
}

// The outermost loop around `user` in which `value` does not change.
Instr* invariant_loop(const Instr* user, Value value) {
  Instr* found = nullptr;
  for (Instr* outer = user->parent->owner; outer->parent != nullptr && !value->is_inside(outer);
       outer = outer->parent->owner) {
    if (outer->op == Op::loop) found = outer;
  }
  return found;
}

class Planner {
 public:
  explicit Planner(ir::Shader& shader)
      : shader_(shader),
        order_(number_instructions(shader)),
        uses_(ir::count_uses(shader)),
        available_(free_shared_memory(shader)) {}

  void run() {
    uint32_t largest = 0;
    ir::for_each(shader_.body(), [&](const Instr* instr) {
      largest = std::max(largest, is_step(instr) ? factor_bytes(instr) : 0);
    });
    resident_room_ = std::min(available_ - largest, available_ / 2);
    find_pipelines(shader_.body());
    const uint32_t ring = shader_.add_variable({"matrix ring", ir::Space::shared, 0, kTileAlignment});
    for (Pipeline& pipeline : pipelines_) {
      find_prefetches(pipeline);
      size_ring(pipeline);
      uint32_t& size = shader_.variables[ring].size;
      size = std::max(size, pipeline.slots * pipeline.slot_bytes);
    }
    for (Resident& resident : residents_) fill(resident);
    for (const Pipeline& pipeline : pipelines_) emit_pipeline(shader_, order_, pipeline, ring);
  }

 private:
  struct Resident {
    Factor factor;
    Instr* loop;
    bool from_memory;
  };

  uint32_t words_of(ir::Type type) const { return type.bytes() / 4 / shader_.invocations(); }

  // A pipeline ends where control may go elsewhere, unless that is only the guard of its own loop.
  void find_pipelines(const ir::Region& region) {
    std::optional<SimpleLoop> loop =
        region.owner->op == Op::loop ? SimpleLoop::of(region.owner) : std::nullopt;
    for (Instr* instr : region) {
      if (holds_step(instr) && !jumps_out(instr)) loop.reset();
    }
    Pipeline pipeline{.loop = loop};
    for (Instr* instr : region) {
      if (is_step(instr)) pipeline.steps.push_back(plan_step(instr));
      const bool ends = instr == region.last || (!loop && (holds_step(instr) || jumps_out(instr)));
      if (ends && !pipeline.steps.empty()) pipelines_.push_back(std::exchange(pipeline, {}));
      if (!holds_step(instr)) continue;
      for (const ir::Region& inner : instr->regions()) find_pipelines(inner);
    }
  }

  Step plan_step(Instr* muladd) {
    return {muladd, {plan_factor(muladd, muladd->arg(0)), plan_factor(muladd, muladd->arg(1))}};
  }

  Factor plan_factor(Instr* muladd, Value matrix) {
    const ir::Type type = matrix->type;
    Instr* loop = invariant_loop(muladd, matrix->op == Op::cmat_construct ? matrix->arg(0) : matrix);
    if (Tile::most_bytes(type) > resident_room_) loop = nullptr;
    const bool from_memory = is_plain_load(matrix) && can_delay(matrix, loop ? loop : muladd);
    const ir::Major major =
        from_memory ? cmat::major_of(matrix).value_or(ir::Major::row) : Tile::along_depth(type);
    Factor factor{from_memory ? Source::loaded : Source::stored, matrix,
                  Tile::of(type, major, muladd->type, shader_.invocations())};
    if (loop != nullptr) return make_resident(factor, loop, from_memory);
    if (!from_memory && suits_registers(type, muladd->type)) factor.source = Source::registers;
    return factor;
  }

  bool suits_registers(ir::Type factor, ir::Type sum) const {
    const uint32_t invocations = shader_.invocations();
    return factor.use == ir::Use::a && words_of(factor) <= kMaxFactorWords &&
           matrix_layout(factor, invocations) == factor_layout(factor, matrix_layout(sum, invocations));
  }

  Factor make_resident(Factor factor, Instr* loop, bool from_memory) {
    for (const Resident& known : residents_) {
      const Tile& tile = known.factor.tile;
      if (known.factor.matrix == factor.matrix && known.loop == loop && tile.swizzle == factor.tile.swizzle)
        return known.factor;
    }
    const uint32_t bytes = factor.tile.bytes();
    ir::Builder b(shader_, ir::Cursor::before(loop));
    factor.source = Source::resident;
    factor.tile.start =
        start_of(b, shader_.add_variable({"resident matrix", ir::Space::shared, bytes, kTileAlignment}));
    const uint32_t with_padding = std::min(bytes + kTileAlignment, resident_room_);
    resident_room_ -= with_padding;
    available_ -= with_padding;
    residents_.push_back({factor, loop, from_memory});
    return factor;
  }

  void fill(Resident& resident) {
    ir::Builder b(shader_);
    b.stand_in_for(resident.loop);
    Value& matrix = resident.factor.matrix;
    if (matrix->op == Op::cmat_construct) matrix = b.cmat_construct(matrix->type, matrix->arg(0));
    b.barrier(ir::Scope::workgroup, Orders::shared);
    fill_now(b, resident.factor, resident.from_memory);
    b.barrier(ir::Scope::workgroup, Orders::shared);
  }

  // What may change between a prefetch and its step. Leaving the loop ends all prefetches.
  static Orders changed_during(const Pipeline& pipeline) {
    const Instr* first = pipeline.loop ? pipeline.loop->loop->region().first : pipeline.steps.front().muladd;
    const Instr* last = pipeline.loop ? pipeline.loop->back_edge : pipeline.steps.back().muladd;
    Orders changed = Orders::none;
    for (const Instr* instr = first; instr != last; instr = instr->next) {
      if (!jumps_out(instr)) changed = changed | spaces_changed(instr);
    }
    return changed;
  }

  void find_prefetches(Pipeline& pipeline) {
    ir::Builder b(shader_);
    const Lookahead ahead(b, order_, pipeline.loop ? pipeline.loop->loop : pipeline.steps[0].muladd);
    auto can_compute = [&](Value value) { return ahead.can_compute(value); };
    if (pipeline.loop && !std::ranges::all_of(pipeline.loop->guards, can_compute, &opt::Guard::condition))
      return;
    const Orders changed = changed_during(pipeline);
    for (Step& step : pipeline.steps) {
      for (Factor& factor : step.factors) {
        const Instr* load = factor.matrix;
        if (factor.source == Source::loaded && is_copied(load, factor.tile) &&
            !any(spaces_read(load) & changed) && std::ranges::all_of(load->args(), can_compute)) {
          factor.source = Source::prefetched;
        }
      }
    }
  }

  bool is_by_warpgroups(const Instr* muladd) const {
    return WarpGrid(muladd->type, shader_.invocations()).has_warpgroups();
  }

  // The one instruction that uses a sum, after `position`; the loop's exits do not count, as they wait for
  // it.
  Instr* sole_consumer(const Pipeline& pipeline, Value sum, Instr* position) const {
    uint32_t seen = 0;
    auto count_uses = [&](const Instr* instr) { seen += std::ranges::count(instr->args(), sum); };
    for (Instr* instr = position; instr != nullptr; instr = instr->next) {
      const uint32_t before = seen;
      count_uses(instr);
      if (seen != before) return seen == before + 1 && seen == uses_[sum] ? instr : nullptr;
      if (pipeline.loop && jumps_out(instr)) ir::for_each_inside(instr, count_uses);
    }
    return nullptr;
  }

  // A multiply stays in flight if only a later one takes its result, as the sum to add to.
  void find_overlaps(Pipeline& pipeline) const {
    auto adds_to = [&](const Instr* consumer, Value sum) {
      return std::ranges::find(pipeline.steps, consumer, &Step::muladd) != pipeline.steps.end() &&
             consumer->arg(2) == sum;
    };
    uint32_t words = 0;
    for (const Step& step : pipeline.steps)
      words += is_step(step.muladd->arg(2)) ? 0 : words_of(step.muladd->type);
    for (Step& step : pipeline.steps) {
      if (words > kMaxSumWords || !is_by_warpgroups(step.muladd) ||
          step.factors[0].source == Source::registers)
        continue;
      if (words_of(step.muladd->type) > kMaxSumWords) continue;
      const Instr* consumer = sole_consumer(pipeline, step.muladd, step.muladd->next);
      step.in_flight = adds_to(consumer, step.muladd);
      if (!pipeline.loop || consumer != pipeline.loop->back_edge) continue;
      const Instr* loop = pipeline.loop->loop;
      const ir::ValueSpan next = consumer->args();
      Value param = loop->param(std::ranges::find(next, step.muladd) - next.begin());
      step.in_flight = adds_to(sole_consumer(pipeline, param, loop->region().first), param);
      if (step.in_flight) pipeline.params_in_flight.push_back(param);
    }
  }

  // As many workgroups as the registers allow share a processor, so long as each keeps three slots.
  // A loop that only loads and multiplies gains more from a fourth slot than from another workgroup.
  uint32_t slots_that_fit(const Pipeline& pipeline) const {
    constexpr uint32_t kEnoughThreads = 512;
    const uint32_t most_workgroups = std::max(4U, kEnoughThreads / shader_.invocations());
    const bool has_other_work = std::ranges::any_of(
        pipeline.steps, [](const Step& step) { return step.factors[0].source < Source::loaded; });
    const uint32_t fewest_slots = has_other_work ? 3 : 4;
    uint32_t registers = kWorkingRegisters;
    for (const Step& step : pipeline.steps)
      registers += is_step(step.muladd->arg(2)) ? 0 : words_of(step.muladd->type);
    const uint32_t others = kSharedPerProcessor - available_;
    const uint32_t by_registers = kRegistersPerProcessor / (registers * shader_.invocations());
    const uint32_t by_memory = kSharedPerProcessor / (others + fewest_slots * pipeline.slot_bytes);
    const uint32_t workgroups = std::max(1U, std::min({by_registers, by_memory, most_workgroups}));
    return std::min((kSharedPerProcessor / workgroups - others) / pipeline.slot_bytes, kMaxSlots);
  }

  void size_ring(Pipeline& pipeline) const {
    uint32_t turns = 0;
    bool prefetches = false, reads_through_cache = false;
    for (const Step& step : pipeline.steps) {
      pipeline.slot_bytes = std::max(pipeline.slot_bytes, step.slot_bytes());
      turns += step.slot_bytes() != 0;
      for (const Factor& factor : step.factors) {
        prefetches |= factor.source == Source::prefetched;
        reads_through_cache |= factor.matrix->op == Op::cmat_load_blocks;
      }
    }
    if (turns == 0) return find_overlaps(pipeline);
    // Shared memory comes out of the first-level cache, which decoders need.
    const uint32_t wanted = !prefetches ? 3 : reads_through_cache ? 4 : kMaxSlots;
    pipeline.slots = std::min({slots_that_fit(pipeline), wanted, pipeline.loop ? kMaxSlots : turns});
    const bool reuses_slots = pipeline.loop || pipeline.slots < turns;
    if (pipeline.slots >= (prefetches ? 2 : 3) || !reuses_slots) find_overlaps(pipeline);
    const bool overlaps = std::ranges::any_of(pipeline.steps, &Step::in_flight);
    // A short ring cannot spare a slot for the multiply in flight.
    pipeline.frees_early = prefetches && overlaps && reuses_slots && pipeline.slots < kSlotsToSpareOne;
    if (prefetches)
      pipeline.distance =
          !reuses_slots ? turns : pipeline.slots - (overlaps && !pipeline.frees_early ? 2 : 1);
    if (pipeline.distance > 0) return;
    for (Step& step : pipeline.steps) {
      for (Factor& factor : step.factors) factor.source = std::min(factor.source, Source::loaded);
    }
  }

  ir::Shader& shader_;
  const ProgramOrder order_;
  const ir::ValueMap<uint32_t> uses_;
  // Bytes for the ring, and for more residents.
  uint32_t available_;
  uint32_t resident_room_ = 0;
  std::vector<Pipeline> pipelines_;
  std::vector<Resident> residents_;
};

}  // namespace

bool stage_factors(ir::Shader& shader) {
  if (!ir::any_of(shader.body(), &is_step)) return false;
  split_oversized_steps(shader);
  Planner(shader).run();
  return true;
}

}  // namespace tessera::sm90
