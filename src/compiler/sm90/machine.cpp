// Describes SM90 to the shared back end, and turns its allocated machine IR into physical instructions.
#include "compiler/sm90/machine.h"

#include <algorithm>
#include <cassert>

#include "compiler/sm90/latency.h"
#include "compiler/sm90/truth_table.h"

namespace tessera::sm90 {
namespace {

constexpr backend::RegisterFile kFiles[kFileCount] = {
    {.name = "up", .count = kPT, .spills_to = kUgprs, .per_warp = true},
    {.name = "ur", .count = kScratchUgpr, .max_alignment = 4, .spills_to = kGprs, .per_warp = true},
    {.name = "p", .count = kPT, .spills_to = kGprs},
    {.name = "r", .count = kRZ - kReservedGprs, .max_alignment = 8, .spills_to = kSpillSlots},
    {.name = "slot"},
};

// Units that share a pipe.
Unit pipe_of(Unit unit) {
  switch (unit) {
    case Unit::vote: return Unit::alu;
    case Unit::wide: return Unit::fma;
    case Unit::half_alu:
    case Unit::half_to_f32: return Unit::half;
    case Unit::uniform_move:
    case Unit::vote_uniform:
    case Unit::to_uniform: return Unit::uniform;
    case Unit::slow: return Unit::clock;
    case Unit::memory: return Unit::control;
    default: return unit;
  }
}

backend::OpcodeInfo describe(Opcode opcode) {
  static_assert(kReadsGlobal == int{kGlobalMemory} && kWritesGlobal == kGlobalMemory << 3);
  const OpcodeInfo& row = info(opcode);
  const backend::Resources order = (row.effects & kOrdered) != 0 ? kOrder : 0;
  const bool repeatable = opcode == Opcode::mov || opcode == Opcode::umov || opcode == Opcode::uldc;
  return {.name = row.name,
          .flags = static_cast<uint16_t>(((row.effects & kFence) != 0 ? backend::kFence : 0) |
                                         (repeatable ? backend::kRematerializable : 0)),
          .reads = static_cast<backend::Resources>(row.effects & 7),
          .writes = static_cast<backend::Resources>((row.effects >> 3 & 7) | order),
          .latency = static_cast<uint16_t>(typical_latency(opcode)),
          .unit = static_cast<uint8_t>(pipe_of(row.unit)),
          .issue = static_cast<uint8_t>(issue_interval(opcode))};
}

class Flattener {
 public:
  explicit Flattener(uint32_t variables) : variables_(variables) {}

  Program run(const backend::Function& function, uint32_t stack_size) {
    if (stack_size != 0) {
      add(Opcode::uldc, {stack_pointer(), Operand::of(Kind::constant, kStackPointerOffset)}, Access::b32);
      add(Opcode::uiadd3,
          {stack_pointer(), stack_pointer(), Operand::immediate(-stack_size), zero(Kind::ugpr)});
    }
    std::vector<uint32_t> starts;
    for (size_t i = 0; i < function.blocks.size(); ++i) {
      const backend::Block& block = *function.blocks[i];
      starts.resize(std::max<size_t>(starts.size(), block.index + 1));
      starts[block.index] = size();
      for (const backend::Instruction* instruction : block.instructions) add(*instruction);
      end_block(block, i + 1 < function.blocks.size() ? function.blocks[i + 1] : nullptr);
    }
    for (Instruction& instruction : program_) {
      if (Operand* target = target_of(instruction)) {
        target->value = is_branch(instruction) ? starts[target->value] : reconvergence_points_[target->value];
      }
    }
    return std::move(program_);
  }

 private:
  static Operand stack_pointer() { return Operand::of(Kind::ugpr, kStackPointer); }
  static Operand zero(Kind kind) { return Operand::of(kind, kind == Kind::gpr ? kRZ : kURZ); }
  static Operand always(Kind kind) { return Operand::of(kind, kPT); }
  uint32_t size() const { return static_cast<uint32_t>(program_.size()); }

  void add(Opcode opcode, std::initializer_list<Operand> operands, Modifiers modifiers = {}) {
    Instruction& instruction = program_.emplace_back(Instruction{.opcode = opcode, .modifiers = modifiers});
    std::ranges::copy(operands, instruction.operands.begin());
  }

  static Source resolved_source(const backend::Instruction& instruction, unsigned index) {
    const Source& given = instruction.source(index);
    if (given.kind != Source::Kind::none) return given;
    Source first = instruction.source(static_cast<unsigned>(given.bits));
    first.modifiers = given.modifiers;
    return first;
  }

  void add(const backend::Instruction& from) {
    if (from.opcode == backend::kJump || from.opcode == machine_opcode(Opcode::nop)) return;
    if (from.opcode == backend::kCopy) return copy(from.result(), from.source(0));
    if (from.opcode == backend::kSwap) return swap(physical(from.result(0)), physical(from.result(1)));

    const Opcode opcode = opcode_of(from);
    const OpcodeInfo& row = info(opcode);
    add(opcode, {}, Modifiers(from.modifiers));
    Instruction& to = program_.back();
    for (unsigned i = 0; i < row.operand_count(); ++i) {
      to.operands[i] =
          physical(i < row.result_count ? from.result(i) : resolved_source(from, i - row.result_count));
      if (row.forms[0].slots[i].kind == Kind::barrier) to.operands[i].kind = Kind::barrier;
    }
    if (const Source* guard = from.guard()) to.guard = physical(*guard);
    if (opcode == Opcode::bsync) {
      reconvergence_points_.resize(std::max<size_t>(reconvergence_points_.size(), from.control + 1));
      reconvergence_points_[from.control] = size();
    }
  }

  void end_block(const backend::Block& block, const backend::Block* next) {
    if (block.successors.empty()) return;
    const backend::Block* otherwise = block.successors.back();
    if (block.successors.size() == 2) {
      Instruction& branch = program_.back();
      const backend::Block* taken = block.successors[0];
      if (taken == next) {
        std::swap(taken, otherwise);
        (branch.opcode == Opcode::bra ? branch.guard : branch.operands[0]).negate ^= true;
      }
      target_of(branch)->value = taken->index;
    }
    if (otherwise != next) add(Opcode::bra, {Operand::immediate(otherwise->index)});
  }

  Operand spill_offset(const Source& slot) const { return Operand::immediate(variables_ + 4 * slot.reg); }

  void copy(const Source& result, const Source& source) {
    const Operand no_index = zero(Kind::gpr);
    if (result.file() == kSpillSlots) {
      add(Opcode::stl, {no_index, stack_pointer(), spill_offset(result), physical(source)}, Access::b32);
    } else if (source.file() == kSpillSlots) {
      add(Opcode::ldl, {physical(result), no_index, stack_pointer(), spill_offset(source)}, Access::b32);
    } else if (physical(result) != physical(source)) {
      copy(physical(result), physical(source));
    }
  }

  void copy(Operand to, Operand from) {
    const bool is_uniform = to.kind == Kind::ugpr || to.kind == Kind::upredicate;
    const bool from_predicate = from.kind == Kind::predicate || from.kind == Kind::upredicate;
    if (to.kind == Kind::predicate || to.kind == Kind::upredicate) {
      const Operand yes = always(to.kind);
      if (from_predicate) {
        add(is_uniform ? Opcode::uplop3 : Opcode::plop3, {to, yes, yes, from, Operand::immediate(kThird)});
      } else {
        add(is_uniform ? Opcode::uisetp : Opcode::isetp, {to, from, zero(from.kind), yes}, IntCompare::ne);
      }
    } else if (from_predicate) {
      from.negate = true;
      add(is_uniform ? Opcode::usel : Opcode::sel, {to, zero(to.kind), Operand::immediate(1), from});
    } else {
      add(!is_uniform ? Opcode::mov : from.kind == Kind::gpr ? Opcode::r2ur : Opcode::umov, {to, from});
    }
  }

  void swap(Operand a, Operand b) {
    constexpr Opcode kLogic[] = {Opcode::lop3, Opcode::ulop3, Opcode::plop3, Opcode::uplop3};
    const Operand unused = a.kind <= Kind::ugpr ? zero(a.kind) : always(a.kind);
    for (const Operand& result : {a, b, a}) {
      add(kLogic[static_cast<unsigned>(a.kind)],
          {result, a, b, unused, Operand::immediate(kFirst ^ kSecond)});
    }
  }

  uint32_t variables_;
  Program program_;
  std::vector<uint32_t> reconvergence_points_;
};

}  // namespace

const backend::Isa& machine_isa() {
  static const auto kOpcodes = [] {
    std::array<backend::OpcodeInfo, kOpcodeCount> opcodes;
    for (unsigned i = 0; i < kOpcodeCount; ++i) opcodes[i] = describe(static_cast<Opcode>(i));
    return opcodes;
  }();
  static const backend::Isa kIsa{.files = kFiles, .opcodes = kOpcodes};
  return kIsa;
}

Kind kind_of(backend::File file) {
  constexpr Kind kKinds[] = {Kind::upredicate, Kind::ugpr, Kind::predicate, Kind::gpr, Kind::none};
  return kKinds[file];
}

backend::File file_of(Kind kind) {
  constexpr backend::File kFileOf[] = {kGprs, kUgprs, kPredicates, kUpredicates};
  return kind < Kind::barrier ? kFileOf[static_cast<unsigned>(kind)] : backend::kNoFile;
}

Operand physical(const Source& source) {
  const bool is_register = source.is_register();
  return {.kind = is_register            ? kind_of(source.file())
                  : is_immediate(source) ? Kind::immediate
                                         : Kind::constant,
          .size = source.width,
          .negate = (source.modifiers & kNegate) != 0,
          .absolute = (source.modifiers & kAbsolute) != 0,
          .select = static_cast<Select>((source.modifiers & kSelectMask) >> kSelectShift),
          .value = is_register ? source.reg : static_cast<uint32_t>(source.bits)};
}

Program flatten(const backend::Function& function, uint32_t variables, uint32_t stack_size) {
  return Flattener(variables).run(function, stack_size);
}

}  // namespace tessera::sm90
