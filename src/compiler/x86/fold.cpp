#include "compiler/x86/fold.h"

#include <algorithm>
#include <vector>

#include "compiler/x86/machine.h"
#include "util/function_ref.h"

namespace tessera::x86 {
namespace {

using enum Opcode;
using MachineInstruction = backend::Instruction;

// The size of the element that a plain load repeats, 0 if it loads its operand as it is; else -1.
int load_kind(const MachineInstruction& instruction) {
  if (!is_x86(instruction) || !instruction.source_count || !is_memory(instruction.source(0))) return -1;
  if (instruction.has(backend::kFence) || find_source(instruction, Role::mask)) return -1;
  switch (opcode_of(instruction)) {
    case mov:
    case vmovups:
    case vmovq_load: return 0;
    case vpbroadcastd: return 4;
    case vpbroadcastq: return 8;
    default: return -1;
  }
}

unsigned loaded_size(const MachineInstruction& load) {
  return info(opcode_of(load)).operand_array[1].size_in_memory(form_of(load).width);
}

bool is_logic(const MachineInstruction& instruction) {
  Opcode opcode = opcode_of(instruction);
  return opcode == vpand || opcode == vpor || opcode == vpxor || opcode == vpandn;
}

int apply_logic(const MachineInstruction& instruction, int a, int b) {
  Opcode opcode = opcode_of(instruction);
  return opcode == vpand ? a & b : opcode == vpor ? a | b : opcode == vpxor ? a ^ b : ~a & b;
}

class Folder {
 public:
  Folder(backend::Function& function, bool avx512)
      : function_(function), avx512_(avx512), values_(function.value_count()) {}

  void run() {
    count_uses();
    if (avx512_) sweep([&](MachineInstruction& instruction) { return fold_logic(instruction); });
    sweep([&](MachineInstruction& instruction) {
      MachineInstruction* masked =
          opcode_of(instruction) == kandw ? fold_conjunction(instruction) : fold_blend(instruction);
      if (!masked) fold_load(instruction);
      return masked;
    });
  }

 private:
  struct Definition {
    MachineInstruction* instruction = nullptr;
    uint32_t uses = 0;
    uint32_t epoch = 0;  // Equal epochs have no write to memory and no block boundary between them.
  };

  void count_uses() {
    for (const backend::Block* block : function_.blocks) {
      for (Value argument : block->arguments) ++values_[argument.index()].uses;
      for (const MachineInstruction* instruction : block->instructions)
        for (const Operand& source : instruction->sources())
          if (source.is_value()) ++values_[source.value.index()].uses;
    }
  }

  // `replace` returns the instruction's replacement, or null.
  void sweep(FunctionRef<MachineInstruction*(MachineInstruction&)> replace) {
    for (backend::Block* block : function_.blocks) {
      ++epoch_;
      for (MachineInstruction*& instruction : block->instructions) {
        if (MachineInstruction* other = is_x86(*instruction) ? replace(*instruction) : nullptr)
          instruction = other;
        if (instruction->writes || instruction->has(backend::kFence)) ++epoch_;
        for (const Operand& result : instruction->results()) {
          values_[result.value.index()].instruction = instruction;
          values_[result.value.index()].epoch = epoch_;
        }
      }
    }
  }

  // The instruction that gives `source`, if it could run here instead.
  MachineInstruction* movable_definition(const Operand& source) const {
    if (!source.is_value()) return nullptr;
    const Definition& definition = values_[source.value.index()];
    if (!definition.instruction) return nullptr;
    bool is_constant = definition.instruction->has(backend::kRematerializable);
    return is_constant || (definition.uses == 1 && definition.epoch == epoch_) ? definition.instruction
                                                                               : nullptr;
  }

  // A load from memory goes before a constant, which may have a register to stay in.
  void fold_load(MachineInstruction& user) {
    for (bool constants : {false, true}) {
      for (unsigned i = user.source_count; i-- > 0;) {
        const MachineInstruction* load = movable_definition(user.source(i));
        if (load && load->has(backend::kRematerializable) == constants && fits(*load, user, i))
          return merge(*load, user, i);
      }
    }
  }

  bool fits(const MachineInstruction& load, const MachineInstruction& user, unsigned source) const {
    int repeated = load_kind(load);
    if (repeated < 0 || !can_read_memory(user, source)) return false;
    const OpcodeInfo& entry = info(opcode_of(user));
    if (repeated) return avx512_ && entry.broadcast == repeated;
    return entry.operand_array[entry.memory_operand()].size_in_memory(form_of(user).width) ==
           loaded_size(load);
  }

  void merge(const MachineInstruction& load, MachineInstruction& user, unsigned source) {
    // Copying a source to the result first could overwrite the address.
    if (user.has(backend::kCommutable) && user.result().file() == kGeneral) {
      if (source == 0) std::swap(user.source(0), user.source(source = 1));
      user.flags &= ~backend::kCommutable;
      user.source(0).tied = 0;
    }
    user.source(source) = load.source(0);
    for (const Operand& part : load.sources().subspan(1)) function_.append_source(user, part);
    Form form = form_of(user), address = form_of(load);
    form.displacement = address.displacement;
    form.scale = address.scale;
    form.element = address.element;
    form.streams = address.streams;
    form.broadcast = load_kind(load) != 0;
    set_form(user, form);
    user.reads |= load.reads;
  }

  // Two bitwise operations become one vpternlogd, whose immediate is their truth table.
  MachineInstruction* fold_logic(const MachineInstruction& outer) {
    if (!is_logic(outer)) return nullptr;
    for (unsigned i = 0; i < 2; ++i) {
      const MachineInstruction* inner = movable_definition(outer.source(i));
      if (!inner || !is_logic(*inner)) continue;
      // The first is overwritten, and the last may come from memory.
      std::array<Operand, 4> sources{inner->source(0), inner->source(1), outer.source(1 - i)};
      auto rank = [&](const Operand& source) {
        const Definition& definition = values_[source.value.index()];
        return definition.instruction && load_kind(*definition.instruction) >= 0 ? 2 : definition.uses > 1;
      };
      std::sort(sources.begin(), sources.begin() + 3,
                [&](const Operand& a, const Operand& b) { return rank(a) < rank(b); });
      auto table = [&](const Operand& source) {
        return source.value == sources[0].value ? 0xf0 : source.value == sources[1].value ? 0xcc : 0xaa;
      };
      int first = apply_logic(*inner, table(inner->source(0)), table(inner->source(1))),
          second = table(outer.source(1 - i));
      sources[3] =
          Operand::immediate(i ? apply_logic(outer, second, first) : apply_logic(outer, first, second));
      MachineInstruction* merged =
          function_.new_instruction(machine_opcode(vpternlogd), outer.results(), sources);
      merged->modifiers = outer.modifiers;
      return merged;
    }
    return nullptr;
  }

  // A comparison that is only combined with another mask takes that as its write mask.
  MachineInstruction* fold_conjunction(const MachineInstruction& conjunction) {
    for (unsigned i = 2; i-- > 0;) {
      const MachineInstruction* comparison = movable_definition(conjunction.source(i));
      if (!comparison || !takes_lane_mask(*comparison)) continue;
      MachineInstruction* masked = function_.clone(*comparison);
      masked->result() = conjunction.result();
      function_.append_source(*masked, in_role(Role::mask, conjunction.source(1 - i)));
      return masked;
    }
    return nullptr;
  }

  // A blend or a masked move of a result that nothing else reads becomes that result's write mask.
  MachineInstruction* fold_blend(const MachineInstruction& blend) {
    bool merges = opcode_of(blend) == vpblendmd;
    if (!merges && !(opcode_of(blend) == vmovups && form_of(blend).zeroing)) return nullptr;
    const MachineInstruction* producer = movable_definition(blend.source(merges));
    if (!producer || !takes_lane_mask(*producer)) return nullptr;

    MachineInstruction* masked = function_.clone(*producer);
    masked->result() = blend.result();
    if (merges && !keep_previous(*masked, blend.source(0))) return nullptr;
    function_.append_source(*masked, *find_source(blend, Role::mask));
    Form form = form_of(*masked);
    form.zeroing = !merges;
    set_form(*masked, form);
    return masked;
  }

  static bool takes_lane_mask(const MachineInstruction& instruction) {
    if (!is_x86(instruction) || instruction.has(backend::kRematerializable)) return false;
    const OpcodeInfo& entry = info(opcode_of(instruction));
    bool is_widening = entry.operand_count == 2 && entry.operand_array[1].register_class == Class::half;
    return entry.broadcast == 4 && !is_widening && !find_source(instruction, Role::mask);
  }

  bool keep_previous(MachineInstruction& instruction, Operand previous) {
    const OpcodeInfo& entry = info(opcode_of(instruction));
    if (!entry.has(kReads)) {
      previous.tied = 0;
      function_.append_source(instruction, in_role(Role::previous, previous));
      return true;
    }
    // The instruction already overwrites a source, which must be the same.
    for (Operand& source : instruction.sources().first(entry.has(kFused) ? 3 : 1)) {
      if (!source.is_value() || source.value != previous.value) continue;
      source.tied = 0;
      instruction.flags &= ~backend::kCommutable;
      return true;
    }
    return false;
  }

  backend::Function& function_;
  bool avx512_;
  std::vector<Definition> values_;
  uint32_t epoch_ = 0;
};

}  // namespace

void fold_operands(backend::Function& function) {
  Folder(function, &function.isa == &machine_isa(true)).run();
}

}  // namespace tessera::x86
