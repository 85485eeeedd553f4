// Selects constructs and jumps, and hands every other instruction to its kind's selection.
#include <algorithm>
#include <utility>

#include "compiler/sm90/selector.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::sm90 {

using ir::Op;

namespace {

// Whether it gives a uniform register when its operands are in such.
bool stays_scalar(const ir::Instr* instr) {
  switch (instr->op) {
    case Op::load: return instr->space() == ir::Space::argument && instr->address().offset->is_constant();
    case Op::workgroup_id:
    case Op::subgroup_id:
    case Op::vec:
    case Op::extract:
    case Op::bitcast: return true;
    case Op::iabs:
    case Op::dot4_uu:
    case Op::dot4_ss:
    case Op::dot4_su: return false;
    default:
      return instr->is(ir::Trait::alu) && !ir::is_float(instr->type.scalar) &&
             !ir::is_float(instr->source_type().scalar);
  }
}

}  // namespace

Selector::Selector(const ir::Shader& shader, const analysis::Uniformity& uniformity,
                   backend::Function& function, bool uniform_datapath)
    : shader_(shader),
      uniformity_(uniformity),
      reconvergence_(shader, uniformity),
      uses_(ir::count_uses(shader)),
      e_(function, uniform_datapath),
      selected_(shader),
      is_scalar_(shader, true),
      anchors_(shader) {}

void Selector::run() {
  find_scalar_values();
  plan_addresses();
  select(shader_.body());
  pin_parameters();
  e_.finish();
}

// Selection itself puts a value in a uniform register when its operands are. This predicts that, for the
// parameters and results whose file is needed before all that flows into them is selected.
void Selector::find_scalar_values() {
  auto flow = [&](ir::ValueSpan from, ir::ValueSpan to) {
    bool changed = false;
    for (size_t i = 0; i < to.size(); ++i) {
      if (!is_scalar_[to[i]] || (is_scalar_[from[i]] && uniformity_.is_uniform(to[i]))) continue;
      is_scalar_[to[i]] = false;
      changed = true;
    }
    return changed;
  };
  // A wrong guess costs only a move, so a long chain of parameters need not be followed to its end.
  constexpr unsigned kMaxRounds = 3;
  bool again = true;
  for (unsigned round = 0; again && round < kMaxRounds; ++round) {
    again = false;
    ir::for_each(shader_.body(), [&](const ir::Instr* instr) {
      if (instr->op == Op::loop) {
        flow(instr->args(), instr->params());
      } else if (instr->op == Op::continue_) {
        again |= flow(instr->args(), instr->target()->params());
      } else if (instr->op == Op::break_) {
        flow(instr->args(), instr->target()->results());
      } else if (instr->op != Op::ballot_word && instr->op != Op::reduce && instr->op != Op::sm90_per_warp) {
        is_scalar_[instr] = stays_scalar(instr) && std::ranges::all_of(instr->args(), [&](ir::Value arg) {
                              return is_scalar_[arg];
                            });
      }
    });
  }
}

void Selector::select(const ir::Region& region) {
  for (ir::Value instr : region) {
    // Nothing may have broken out of the construct before it.
    if (e_.builder.block() == nullptr) return;
    select(instr);
    place_anchor(instr);
  }
}

void Selector::select(ir::Value instr) {
  switch (instr->op) {
    case Op::if_:
    case Op::scope:
    case Op::loop: return select_construct(instr);
    case Op::break_:
    case Op::continue_: return select_jump(instr);
    case Op::vec: return select_vector(instr);
    case Op::extract: return select_extract(instr);
    case Op::bitcast: selected_[instr] = selected(instr->arg(0)); return;
    case Op::pack64: return define(instr, {word(instr->arg(0)), word(instr->arg(1))});
    case Op::high32: return define(instr, words(instr->arg(0))[1]);
    case Op::u2u:
    case Op::i2i: return select_resize(instr);
    case Op::select: return select_choice(instr);
    case Op::iand:
    case Op::ior:
    case Op::ixor:
    case Op::inot: return select_logic(instr);
    case Op::load: return select_load(instr);
    case Op::store: return select_store(instr);
    case Op::atomic:
    case Op::atomic_exchange: return select_atomic(instr);
    case Op::atomic_compare_exchange: return select_compare_exchange(instr);
    case Op::fence:
    case Op::barrier: return select_fence(instr);
    case Op::declare: return;
    default: break;
  }
  if (instr->is(ir::Trait::alu)) {
    if (instr->type.scalar == Scalar::boolean)
      return define(instr, compare(instr, Combine::all, truth(true)));
    if (select_conversion(instr)) return;
    if (ir::is_float(instr->type.scalar) ? select_float(instr) : select_integer(instr)) return;
  } else if (select_system(instr) || select_subgroup(instr) || select_intrinsic(instr) ||
             select_matrix(instr)) {
    return;
  }
  throw CompileError(concat("SM90 has no instruction for ", ir::info(instr->op).name, " on ", instr->type));
}

backend::Block* Selector::new_block() {
  backend::Block* block = e_.builder.function.new_block();
  block->divergent = divergent_;
  return block;
}

std::vector<backend::File> Selector::files_for(ir::ValueSpan values) {
  std::vector<backend::File> files;
  for (ir::Value value : values) {
    const bool is_uniform =
        !divergent_ && e_.has_uniform_datapath() && is_scalar_[value] && ir::is_integer(value->type.scalar);
    const backend::File file = value->type.scalar == Scalar::boolean ? kPredicates
                               : is_uniform                          ? kUgprs
                                                                     : kGprs;
    files.insert(files.end(), word_count(value->type), file);
  }
  return files;
}

void Selector::define_parameters(backend::Block* block, ir::ValueSpan values,
                                 std::span<const backend::File> files) {
  for (const backend::File file : files) block->parameters.push_back(e_.builder.function.new_value(file));
  auto next = block->parameters.begin();
  for (ir::Value value : values) {
    const auto first = std::exchange(next, next + word_count(value->type));
    define(value, std::vector<Source>(first, next));
  }
}

void Selector::jump(backend::Block* block, ir::ValueSpan values, std::span<const backend::File> files) {
  std::vector<backend::Value> arguments;
  for (ir::Value value : values) {
    const unsigned count = word_count(value->type);
    for (unsigned i = 0; i < count; ++i) {
      const Source source = value->is_undef() ? Source() : count == 1 ? word(value) : words(value)[i];
      arguments.push_back(e_.to_value(source, files[arguments.size()]));
    }
  }
  e_.builder.jump(block, arguments);
}

// Past the hardware's sixteen levels a construct goes without a barrier, and its lanes meet further out.
void Selector::select_construct(ir::Value construct) {
  Target target{.construct = construct};
  if (reconvergence_.needs_barrier(construct) && open_barriers_ < kBarriers) {
    target.barrier = open_barriers_++;
    target.label = labels_++;
    e_.emit(Opcode::bssy, {immediate(*target.barrier), immediate(target.label)});
  }
  const bool was_divergent = std::exchange(divergent_, divergent_ || reconvergence_.splits(construct));
  target.end = new_block();
  target.result_files = files_for(construct->results());
  targets_.push_back(std::move(target));

  e_.open_scope();
  if (construct->op == Op::if_) {
    select_if(construct);
  } else if (construct->op == Op::loop) {
    select_loop(construct, targets_.size() - 1);
  } else {
    if (divergent_ && !was_divergent) {
      backend::Block* inside = new_block();
      e_.builder.jump(inside);
      e_.builder.start(inside);
    }
    select(construct->region());
  }
  e_.close_scope();

  divergent_ = was_divergent;
  target = std::move(targets_.back());
  targets_.pop_back();
  open_barriers_ -= target.barrier.has_value();
  close(target);
}

void Selector::close(const Target& target) {
  backend::Builder& builder = e_.builder;
  const ir::ValueSpan results = target.construct->results();
  if (target.end->predecessors.empty()) return;
  builder.start(target.end);
  define_parameters(target.end, results, target.result_files);
  if (target.barrier) e_.emit(Opcode::bsync, {immediate(*target.barrier)}).control = target.label;
  if (target.end->divergent != divergent_) {
    backend::Block* together = new_block();
    builder.jump(together);
    builder.start(together);
  }
  for (ir::Value result : results) place_anchor(result);
}

void Selector::select_if(ir::Value branch) {
  backend::Builder& builder = e_.builder;
  const Source condition = word(branch->arg(0));
  if (const ir::Region* arm = reconvergence_.exiting_arm(branch)) {
    const bool exits_if = arm == &branch->region(0);
    e_.emit_if(exits_if ? condition : negated(condition), Opcode::exit, {});
    return select(branch->region(exits_if ? 1 : 0));
  }

  if (is_in(condition, kUpredicates)) {
    e_.emit(Opcode::bra_uniform, {condition, immediate(0)});
  } else {
    const Source guard = e_.to_file(condition, kPredicates);
    builder.guard(e_.emit(Opcode::bra, {immediate(0)}), guard);
  }
  backend::Block* arms[] = {new_block(), new_block()};
  builder.end_block({arms[0], arms[1]});
  for (unsigned i = 0; i < 2; ++i) {
    builder.start(arms[i]);
    e_.open_scope();
    select(branch->region(i));
    e_.close_scope();
  }
}

void Selector::select_loop(ir::Value loop, size_t depth) {
  backend::Block* const preheader = e_.builder.block();
  backend::Block* const header = targets_[depth].header = new_block();
  const std::vector<backend::File> files = targets_[depth].parameter_files = files_for(loop->params());
  jump(header, loop->args(), files);
  e_.open_loop(preheader);
  e_.open_scope();
  e_.builder.start(header);
  define_parameters(header, loop->params(), files);
  for (ir::Value param : loop->params()) place_anchor(param);
  select(loop->region());
  e_.close_scope();
  e_.close_loop();
}

// Lanes leave the barriers of the constructs that they jump out of. Exiting does so by itself.
void Selector::select_jump(const ir::Instr* instr) {
  if (reconvergence_.exits(instr)) {
    e_.emit(Opcode::exit, {});
    return e_.builder.end_block({});
  }
  auto target = targets_.rbegin();
  for (; target->construct != instr->target(); ++target) {
    if (target->barrier) e_.emit(Opcode::bbreak, {immediate(*target->barrier)});
  }
  if (instr->op == Op::continue_) return jump(target->header, instr->args(), target->parameter_files);
  jump(target->end, instr->args(), target->result_files);
}

}  // namespace tessera::sm90
