// Merges the iterations of a shallow multiply loop. A new loop takes several at a time, with deeper matrices,
// for as long as that many are left; the old one does the rest.
#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/lower/cmat/tensor.h"
#include "compiler/sm90/matrix/lookahead.h"
#include "compiler/sm90/matrix/lower.h"

namespace tessera::sm90 {
namespace {

using ir::Instr;
using ir::Op;
using ir::Role;
using ir::Value;
using ir::Values;

constexpr uint32_t kCacheLine = 128;
// Four slots of this size fit in a processor.
constexpr uint32_t kMaxStepBytes = 56 << 10;

uint32_t depth_of(ir::Type factor) { return factor.use == ir::Use::a ? factor.columns : factor.rows; }

unsigned depth_dimension(const Instr* load) {
  return load->type.use == ir::Use::a ? cmat::column_dimension(load) : cmat::row_dimension(load);
}

class Widener {
 public:
  Widener(ir::Shader& shader, const ProgramOrder& order, const SimpleLoop& loop)
      : b_(shader), order_(order), simple_(loop), loop_(loop.loop), known_(b_, order, loop.loop) {}

  bool run() {
    if (!find_multiply() || !moves_along_depth(muladd_->arg(0)) || !moves_along_depth(muladd_->arg(1)))
      return false;
    const ir::Type left = muladd_->arg(0)->type, right = muladd_->arg(1)->type;
    const uint32_t factor = std::min(kCacheLine * 8 / (left.columns * left.bits()),
                                     kMaxStepBytes / (left.bytes() + right.bytes()));
    if (factor < 2) return false;
    emit_wide_loop(factor);
    return true;
  }

 private:
  // The loop must be one multiply into a parameter, and otherwise only arithmetic.
  bool find_multiply() {
    for (Instr* instr : loop_->region()) {
      if (jumps_out(instr)) continue;
      if (spaces_changed(instr) != ir::Orders::none || (instr->op == Op::cmat_muladd && muladd_ != nullptr))
        return false;
      if (instr->op == Op::cmat_muladd) muladd_ = instr;
    }
    if (muladd_ == nullptr || muladd_->type.scope != ir::Scope::workgroup) return false;
    sum_ = muladd_->arg(2);
    if (sum_->op != Op::param || sum_->target() != loop_ || simple_.back_edge->arg(sum_->index()) != muladd_)
      return false;
    return std::ranges::all_of(loop_->params(),
                               [&](Value param) { return param == sum_ || known_.can_compute(param); }) &&
           std::ranges::all_of(simple_.guards, [&](const opt::Guard& guard) {
             return known_.can_compute(guard.condition());
           });
  }

  // How much a value grows in each iteration, if that is a constant.
  std::optional<uint32_t> growth(Value value) const {
    if (known_.is_known(value)) return 0;
    if (value->op == Op::param) {
      Value next = simple_.back_edge->arg(value->index());
      if (next->op == Op::iadd && next->arg(0) == value && next->arg(1)->is_constant())
        return next->arg(1)->bits();
      return std::nullopt;
    }
    if (value->op == Op::vec) {
      return std::ranges::all_of(value->args(), [&](Value arg) { return growth(arg) == 0; })
                 ? std::optional(0U)
                 : std::nullopt;
    }
    const bool scales = (value->op == Op::imul || value->op == Op::ishl) && value->arg(1)->is_constant();
    if (value->op != Op::iadd && !scales) return std::nullopt;
    const std::optional<uint32_t> first = growth(value->arg(0)), second = growth(value->arg(1));
    if (!first || !second) return std::nullopt;
    if (!scales) return *first + *second;
    return value->op == Op::imul ? *first * value->arg(1)->bits() : *first << value->arg(1)->bits() % 32;
  }

  // Whether each iteration loads the tile next to the last one's.
  bool moves_along_depth(const Instr* load) const {
    if (known_.is_known(load) || (load->op != Op::cmat_load_tensor && load->op != Op::cmat_load_blocks))
      return false;
    if (!cmat::major_of(load) || cmat::may_clip(load) || !known_.can_compute(load->arg(Role::origin)))
      return false;
    auto reads_loop = [&](const Instr* instr) {
      return std::ranges::any_of(instr->args(),
                                 [&](Value arg) { return !arg->is_inside(load) && !known_.is_known(arg); });
    };
    const Instr *origin = load->arg(Role::origin), *span = load->arg(Role::span);
    if (ir::any_inside(load, reads_loop) || origin->op != Op::vec || span->op != Op::vec) return false;
    if (!span->arg(cmat::row_dimension(load))->equals(load->type.rows) ||
        !span->arg(cmat::column_dimension(load))->equals(load->type.columns))
      return false;
    for (unsigned i = 0; i < origin->arg_count(); ++i) {
      if (growth(origin->arg(i)) != (i == depth_dimension(load) ? depth_of(load->type) : 0)) return false;
    }
    if (load->view() != ir::TensorView::none &&
        load->arg(Role::clip)->arg(load->type.use == ir::Use::a ? 3 : 1)->bits() < kCacheLine)
      return false;
    return std::ranges::all_of(load->args(), [&](Value arg) {
      return arg == origin || (known_.can_compute(arg) && growth(arg) == 0);
    });
  }

  Value widened(Lookahead& ahead, const Instr* load, uint32_t factor) {
    ir::Cloner cloner(b_);
    for (Value arg : load->args()) cloner.map(arg, ahead.value(arg, 0));
    Values span = b_.components(cloner[load->arg(Role::span)]);
    span[depth_dimension(load)] = b_.i32(factor * depth_of(load->type));
    Value wide_span = b_.vec(span);
    Instr* wide = cloner.clone(load);
    (load->type.use == ir::Use::a ? wide->type.columns : wide->type.rows) *= factor;
    wide->set_arg(Role::span, wide_span);
    wide->set_arg(Role::matrix, b_.undef(wide->type));
    return wide;
  }

  void emit_wide_loop(uint32_t factor) {
    b_.stand_in_for(loop_);
    Instr* wide = b_.loop(loop_->args(), ir::Unroll::never);
    b_.fill(wide->region(), [&] {
      Lookahead ahead(b_, order_, loop_, wide->params());
      b_.break_if(b_.inot(ahead.reaches(simple_, loop_, simple_.back_edge, factor - 1)), wide,
                  wide->params());
      Value left = widened(ahead, muladd_->arg(0), factor), right = widened(ahead, muladd_->arg(1), factor);
      Value sum =
          b_.cmat_muladd(sum_->type, left, right, wide->param(sum_->index()), muladd_->signed_mask(), false);
      Values next;
      for (Value param : loop_->params()) next.push_back(param == sum_ ? sum : ahead.value(param, factor));
      b_.continue_(wide, next);
      return Values{};
    });
    b_.shader.set_args(loop_, wide->results());
  }

  ir::Builder b_;
  const ProgramOrder& order_;
  const SimpleLoop& simple_;
  Instr* loop_;
  const Lookahead known_;
  Instr* muladd_ = nullptr;
  Value sum_ = nullptr;
};

}  // namespace

bool widen_steps(ir::Shader& shader) {
  const ProgramOrder order = number_instructions(shader);
  bool changed = false;
  ir::for_each(shader.body(), [&](Instr* instr) {
    if (instr->op != Op::loop) return;
    if (const std::optional<SimpleLoop> loop = SimpleLoop::of(instr))
      changed |= Widener(shader, order, *loop).run();
  });
  return changed;
}

}  // namespace tessera::sm90
