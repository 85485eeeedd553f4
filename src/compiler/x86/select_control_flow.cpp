// Turns constructs into blocks. Every branch is uniform, so this is ordinary scalar control flow.
#include "compiler/x86/selector.h"

namespace tessera::x86 {

using ir::Op;

void Selector::select_region(const ir::Region& region, backend::Block* preheader) {
  bool outer_cold = is_cold_;
  is_cold_ |= region.first->op == Op::unlikely;
  b_.blocks.block()->cold = is_cold_;
  b_.open_scope(preheader);
  // Nothing follows a construct that is never left.
  for (ir::Value instr = region.first; instr && b_.blocks.block(); instr = instr->next) select(instr);
  b_.close_scope();
  is_cold_ = outer_cold;
}

void Selector::select_construct(ir::Value construct) {
  backend::Function& function = b_.blocks.function;
  backend::Block* exit = targets_[construct].exit = function.new_block();
  if (construct->op == Op::if_) {
    backend::Block* arms[] = {function.new_block(), function.new_block()};
    emit_test(test_of(construct->arg(0)), Consumer::branch).flags |= backend::kSideEffect;
    b_.blocks.end_block({arms[0], arms[1]});
    for (unsigned arm = 0; arm < 2; ++arm) {
      b_.blocks.start(arms[arm]);
      select_region(construct->region(arm), nullptr);
    }
  } else if (construct->op == Op::loop) {
    backend::Block* preheader = b_.blocks.block();
    backend::Block* header = targets_[construct].header = function.new_block();
    jump_to(header, construct->params(), construct->args());
    start_block(header, construct->params(), b_.scope().depth + 1);
    select_region(construct->region(), preheader);
  } else {
    select_region(construct->region(), nullptr);
  }
  if (!exit->predecessors.empty()) start_block(exit, construct->results(), b_.scope().depth);
}

void Selector::select_jump(ir::Value jump) {
  const ir::Instr* target = jump->target();
  if (jump->op == Op::break_) return jump_to(targets_[target].exit, target->results(), jump->args());
  jump_to(targets_[target].header, target->params(), jump->args());
}

bool Selector::is_passed_in_general(ir::Value parameter) const {
  return is_uniform(parameter) && !ir::is_float(parameter->type.scalar);
}

void Selector::start_block(backend::Block* block, ir::ValueSpan parameters, uint32_t depth) {
  b_.blocks.start(block);
  block->cold = is_cold_;
  auto add = [&](backend::File file) { return block->parameters.emplace_back(b_.new_value(file)); };
  for (ir::Value parameter : parameters) {
    if (is_passed_in_general(parameter)) {
      define_general(parameter, add(kGeneral));
    } else {
      Value low = add(parameter->type.scalar == Scalar::boolean ? b_.mask_file() : backend::File{kVector});
      define(parameter, {low, is_wide(parameter) ? add(kVector) : Value()});
    }
    forms_[parameter].depth = depth;
  }
}

void Selector::jump_to(backend::Block* block, ir::ValueSpan parameters, ir::ValueSpan arguments) {
  std::vector<Value> values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    // A general register is never left undefined, because its upper half counts.
    if (is_passed_in_general(parameters[i])) {
      values.push_back(general(arguments[i]));
      continue;
    }
    Lanes passed = arguments[i]->is_undef() ? Lanes{} : lanes(arguments[i]);
    values.push_back(passed.low);
    if (is_wide(parameters[i])) values.push_back(passed.high);
  }
  b_.blocks.jump(block, values);
}

}  // namespace tessera::x86
