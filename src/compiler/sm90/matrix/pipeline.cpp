#include "compiler/sm90/matrix/pipeline.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace tessera::sm90 {

using ir::Instr;
using ir::Value;
using Source = Factor::Source;

namespace {

ir::Major opposite(ir::Major major) { return major == ir::Major::row ? ir::Major::column : ir::Major::row; }

// Returns whether it has started copies.
bool start_fill(ir::Builder& b, const Factor& factor, bool from_memory) {
  const Tile& tile = factor.tile;
  if (from_memory) {
    fill_tile(b, tile, factor.matrix);
    return is_copied(factor.matrix, tile);
  }
  // A transpose is the same tile, written in the other order.
  const bool is_transpose = factor.matrix->op == ir::Op::cmat_transpose;
  b.sm90_tile_store(tile.start, is_transpose ? factor.matrix->arg(0) : factor.matrix,
                    is_transpose ? opposite(tile.major) : tile.major, tile.swizzle);
  return false;
}

void finish_copies(ir::Builder& b) {
  b.sm90_copy_commit();
  b.sm90_copy_wait(0);
}

class Emitter {
 public:
  Emitter(ir::Shader& shader, const ProgramOrder& order, const Pipeline& pipeline, uint32_t ring)
      : b_(shader), order_(order), pipeline_(pipeline), loop_(pipeline.loop), ring_(ring) {
    for (const Step& step : pipeline.steps) {
      if (step.slot_bytes() != 0) turns_.push_back(&step);
    }
  }

  void run() {
    Instr* start = loop_ ? loop_->loop : pipeline_.steps[0].muladd;
    b_.stand_in_for(start);
    slot_ = b_.i32(0);
    // Other warps may still be reading what the ring held before.
    if (!turns_.empty()) barrier();
    start_pipeline(start);

    const bool slot_rotates = loop_ && turns_.size() % pipeline_.slots != 0;
    if (slot_rotates) {
      b_.shader.add_arg(start, slot_);
      slot_ = b_.shader.add_param(start, Scalar::i32);
    }
    Lookahead ahead(b_, order_, start, loop_ ? start->params() : ir::ValueSpan());
    in_flight_ = pipeline_.params_in_flight;
    for (const Step& step : pipeline_.steps) {
      drain_at_guards_before(step.muladd);
      emit_step(step, ahead);
    }
    if (loop_) drain_at_guards_before(loop_->back_edge);
    if (slot_rotates) b_.shader.add_arg(loop_->back_edge, slot_);
  }

 private:
  void barrier() { b_.barrier(ir::Scope::workgroup, ir::Orders::shared); }

  Value slot_after(uint32_t turns) {
    const uint32_t size = pipeline_.slots * pipeline_.slot_bytes,
                   step = turns % pipeline_.slots * pipeline_.slot_bytes;
    if (step == 0) return slot_;
    return b_.select(b_.uge(slot_, size - step), b_.iadd(slot_, step - size), b_.iadd(slot_, step));
  }

  // With each factor's place in the slot.
  std::array<Factor, 2> placed(const Step& step, Value slot) {
    std::array<Factor, 2> factors = step.factors;
    uint32_t offset = 0;
    for (Factor& factor : factors) {
      if (!factor.is_in_slot()) continue;
      factor.tile.start = b_.iadd(b_.iadd(slot, start_of(b_, ring_)), offset);
      offset += factor.tile.bytes();
    }
    return factors;
  }

  // The first steps' copies. Those of whole iterations share their code, in a loop.
  void start_pipeline(const Instr* start) {
    if (pipeline_.distance == 0) return;
    const uint32_t turns = turns_.size(), iterations = loop_ ? pipeline_.distance / turns : 0;
    const uint32_t rolled = iterations > 2 ? iterations : 0;
    ir::Values state(loop_ ? start->args().begin() : start->args().end(), start->args().end());
    for (Value& value : state) value = value->type.is_cmat() ? b_.undef(Scalar::i32) : value;
    // The last of the state is whether the loop has got that far.
    state.push_back(b_.boolean(true));
    auto one_iteration = [&](Value index, ir::ValueSpan now) {
      Lookahead ahead(b_, order_, start, now);
      for (uint32_t turn = 0; turn < turns; ++turn) {
        prefetch(ahead, start, turn, b_.imul(b_.iadd(b_.imul(index, turns), turn), pipeline_.slot_bytes),
                 now.back());
      }
      ir::Values next;
      for (Value param : start->params())
        next.push_back(ahead.can_compute(param) && !param->type.is_cmat() ? ahead.value(param, 1)
                                                                          : now[param->index()]);
      next.push_back(b_.iand(now.back(), ahead.reaches(*loop_, start, loop_->back_edge, 0)));
      return next;
    };
    if (rolled != 0) state = b_.for_range(0, rolled, 1, state, one_iteration, ir::Unroll::never);
    Lookahead ahead(b_, order_, start, state);
    for (uint32_t turn = rolled * turns; turn < pipeline_.distance; ++turn) {
      prefetch(ahead, start, turn - rolled * turns, slot_after(turn), state.back());
    }
  }

  // A group is committed even if it is empty, so that the count of those pending is a constant.
  void prefetch(Lookahead& ahead, const Instr* from, uint32_t turn, Value slot, Value is_running) {
    const uint32_t iteration = turn / turns_.size();
    if (loop_ || iteration == 0) {
      const Step& step = *turns_[turn % turns_.size()];
      std::array<Factor, 2> factors = placed(step, slot);
      for (Factor& factor : factors) {
        if (factor.source == Source::prefetched) factor.matrix = ahead.detached(factor.matrix, iteration);
      }
      auto fill = [&] {
        for (const Factor& factor : factors) {
          if (factor.source == Source::prefetched) start_fill(b_, factor, true);
        }
        return ir::Values{};
      };
      if (loop_) is_running = cmat::both(b_, is_running, ahead.reaches(*loop_, from, step.muladd, iteration));
      cmat::choose(b_, is_running, fill, [] { return ir::Values{}; });
    }
    b_.sm90_copy_commit();
  }

  void complete_slot(const std::array<Factor, 2>& factors) {
    if (pipeline_.slots == 1 && (loop_ || turn_ > 0)) barrier();
    bool has_new_copies = false;
    for (const Factor& factor : factors) {
      if (factor.source != Source::stored && factor.source != Source::loaded) continue;
      has_new_copies |= start_fill(b_, factor, factor.source == Source::loaded);
    }
    if (has_new_copies) {
      finish_copies(b_);
    } else if (pipeline_.distance > 0) {
      b_.sm90_copy_wait(pipeline_.distance - 1);
    }
    barrier();
  }

  Value multiply(const Step& step, const std::array<Factor, 2>& factors) {
    Value matrices[2], tiles[2];
    ir::Factor across_depth = ir::Factor::none;
    for (unsigned i = 0; i < 2; ++i) {
      const bool has_tile = factors[i].source != Source::registers;
      matrices[i] = has_tile ? b_.undef(factors[i].tile.type) : step.muladd->arg(i);
      tiles[i] = has_tile ? factors[i].tile.start : b_.undef(Scalar::i32);
      if (!factors[i].tile.is_along_depth())
        across_depth = across_depth | (i == 0 ? ir::Factor::a : ir::Factor::b);
    }
    return b_.sm90_tile_multiply(step.muladd->type, matrices[0], matrices[1], step.muladd->arg(2), tiles[0],
                                 tiles[1], step.muladd->signed_mask(), across_depth, step.in_flight);
  }

  void emit_step(const Step& step, Lookahead& ahead) {
    b_.stand_in_for(step.muladd);
    std::array<Factor, 2> factors = placed(step, slot_);
    for (Factor& factor : factors) factor.matrix = factor.matrix->current();
    const bool has_turn = step.slot_bytes() != 0;
    auto copy_ahead = [&] {
      if (has_turn && pipeline_.distance > 0)
        prefetch(ahead, step.muladd, turn_ + pipeline_.distance, slot_after(pipeline_.distance),
                 b_.boolean(true));
    };
    if (has_turn) complete_slot(factors);
    // The copies start while the tensor cores are busy, unless that would mean after waiting for them.
    const bool copies_first = !step.in_flight && !pipeline_.frees_early;
    if (copies_first) copy_ahead();
    Value product = multiply(step, factors);
    if (!copies_first && !pipeline_.frees_early) copy_ahead();
    std::erase(in_flight_, step.muladd->arg(2));
    if (step.in_flight) {
      b_.sm90_group_wait(1);
      in_flight_.push_back(product);
    }
    if (has_turn && pipeline_.frees_early) {
      barrier();
      copy_ahead();
    }
    if (has_turn) {
      slot_ = slot_after(1);
      ++turn_;
    }
    step.muladd->replace_with(product);
  }

  // Whatever leaves the loop first waits for the multiplies in flight.
  void drain_at_guards_before(const Instr* position) {
    for (; loop_ && guards_done_ < loop_->guards.size(); ++guards_done_) {
      const opt::Guard& guard = loop_->guards[guards_done_];
      if (order_[guard.branch] > order_[position]) return;
      for (Value running : in_flight_) {
        b_.cursor = ir::Cursor::start_of(guard.exit());
        Value finished = b_.sm90_tile_await(running);
        ir::for_each(guard.exit(), [&](Instr* user) {
          for (unsigned i = 0; i < user->arg_count() && user != finished; ++i) {
            if (user->arg(i) == running) user->set_arg(i, finished);
          }
        });
      }
    }
  }

  ir::Builder b_;
  const ProgramOrder& order_;
  const Pipeline& pipeline_;
  const std::optional<SimpleLoop>& loop_;
  uint32_t ring_;
  // The steps that take a slot.
  std::vector<const Step*> turns_;
  uint32_t turn_ = 0;
  // The current slot's offset in the ring.
  Value slot_ = nullptr;
  ir::Values in_flight_;
  size_t guards_done_ = 0;
};

}  // namespace

uint32_t Step::slot_bytes() const {
  uint32_t bytes = 0;
  for (const Factor& factor : factors) bytes += factor.is_in_slot() ? factor.tile.bytes() : 0;
  return bytes;
}

Value start_of(ir::Builder& b, uint32_t variable) { return b.u2u(Scalar::i32, b.variable_base(variable)); }

void fill_now(ir::Builder& b, const Factor& factor, bool from_memory) {
  if (start_fill(b, factor, from_memory)) finish_copies(b);
}

void emit_pipeline(ir::Shader& shader, const ProgramOrder& order, const Pipeline& pipeline, uint32_t ring) {
  Emitter(shader, order, pipeline, ring).run();
}

}  // namespace tessera::sm90
