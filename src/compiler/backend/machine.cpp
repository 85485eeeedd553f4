// Creates machine IR.
#include "compiler/backend/machine.h"

#include <algorithm>
#include <cassert>

namespace tessera::backend {

const OpcodeInfo& Isa::info(Opcode opcode) const {
  static constexpr std::array<OpcodeInfo, kFirstTargetOpcode> kShared{{
      {.name = "copy"},
      {.name = "swap"},
      {.name = "jump", .flags = kSideEffect},
  }};
  return opcode < kFirstTargetOpcode ? kShared[opcode] : opcodes[opcode - kFirstTargetOpcode];
}

const Operand* Instruction::guard() const {
  for (const Operand& operand : sources()) {
    if (operand.guard) return &operand;
  }
  return nullptr;
}

Value Function::new_value(File file) {
  Value value(file, value_count());
  values_.push_back({value});
  return value;
}

Value Function::new_alias(Value value, File file) {
  Value alias = new_value(file);
  values_.back().origin = origin(value);
  return alias;
}

Operand Function::tuple(std::span<const Value> values) {
  if (values.size() == 1) return values[0];
  auto defined = std::find_if(values.begin(), values.end(), [](Value value) { return bool{value}; });
  assert(defined != values.end());
  Operand operand(*defined);
  operand.width = static_cast<uint8_t>(values.size());
  operand.tuple = arena_.array<Value>(values.size()).data();
  for (size_t i = 0; i < values.size(); ++i) operand.tuple[i] = Value(defined->file(), values[i].index());
  return operand;
}

Operand Function::new_tuple(File file, unsigned width) {
  std::array<Value, kMaxRegisters> values;
  for (unsigned i = 0; i < width; ++i) values[i] = new_value(file);
  return tuple(std::span(values).first(width));
}

Operand Function::unshared(const Operand& operand) {
  Operand copy = operand;
  if (operand.is_value() && operand.width > 1) copy.tuple = tuple(operand.values()).tuple;
  return copy;
}

Instruction* Function::new_instruction(Opcode opcode, std::span<const Operand> results,
                                       std::span<const Operand> sources) {
  const OpcodeInfo& info = isa.info(opcode);
  Instruction* instruction = arena_.make<Instruction>();
  *instruction = {.opcode = opcode,
                  .result_count = static_cast<uint8_t>(results.size()),
                  .source_count = static_cast<uint8_t>(sources.size()),
                  .flags = info.flags,
                  .reads = info.reads,
                  .writes = info.writes,
                  .first_operand = arena_.array<Operand>(results.size() + sources.size()).data()};
  Operand* next = instruction->first_operand;
  for (const Operand& result : results) {
    *next = unshared(result);
    if (info.flags & kEarlyClobber) next->early_clobber = true;
    ++next;
  }
  for (const Operand& source : sources) *next++ = unshared(source);

  if (info.tied_source >= 0) instruction->source(info.tied_source).tied = 0;
  for (FixedOperand fixed : info.fixed) {
    Operand& operand = instruction->operands()[fixed.operand];
    operand = operand.fixed_to(fixed.reg);
  }
  return instruction;
}

Instruction* Function::clone(const Instruction& instruction) {
  Instruction* copy = arena_.make<Instruction>();
  *copy = instruction;
  std::span<Operand> operands = instruction.operands();
  copy->first_operand = arena_.array<Operand>(operands.size()).data();
  for (size_t i = 0; i < operands.size(); ++i) copy->first_operand[i] = unshared(operands[i]);
  return copy;
}

void Function::append_source(Instruction& instruction, const Operand& source) {
  std::span<Operand> old_operands = instruction.operands();
  std::span<Operand> operands = arena_.array<Operand>(old_operands.size() + 1);
  std::copy(old_operands.begin(), old_operands.end(), operands.begin());
  operands.back() = unshared(source);
  instruction.first_operand = operands.data();
  ++instruction.source_count;
}

void Builder::start(Block* next) {
  assert(!block_);
  block_ = next;
  next->index = static_cast<uint32_t>(function.blocks.size());
  function.blocks.push_back(next);
}

Instruction& Builder::emit(Opcode opcode, std::span<const Operand> results, std::span<const Operand> sources,
                           uint64_t modifiers) {
  Instruction* instruction = function.new_instruction(opcode, results, sources);
  instruction->modifiers = modifiers;
  block_->instructions.push_back(instruction);
  return *instruction;
}

Value Builder::define(Opcode opcode, File file, Operands sources, uint64_t modifiers) {
  Value result = function.new_value(file);
  emit(opcode, {result}, sources, modifiers);
  return result;
}

void Builder::guard(Instruction& instruction, Operand predicate, Operands previous) {
  predicate.guard = true;
  function.append_source(instruction, predicate);
  int8_t result = 0;
  for (Operand kept : previous) {
    kept.tied = result++;
    if (kept.is_value()) function.append_source(instruction, kept);
  }
}

void Builder::jump(Block* target, std::span<const Value> arguments) {
  block_->arguments.assign(arguments.begin(), arguments.end());
  emit(kJump, {}, {});
  end_block({target});
}

void Builder::end_block(std::initializer_list<Block*> successors) {
  block_->successors = successors;
  for (Block* successor : successors) successor->predecessors.push_back(block_);
  block_ = nullptr;
}

}  // namespace tessera::backend
