#include "compiler/x86/machine.h"

namespace tessera::x86 {
namespace {

constexpr uint64_t kReservedGeneral = 1 << kRsp | 1 << kFrameRegister | 1 << kTemporary;

constexpr std::array<backend::RegisterFile, 6> register_files(uint16_t vectors) {
  return {{
      {.name = "r", .count = 16, .reserved = kReservedGeneral, .spills_to = kGeneralSlots},
      {.name = "v", .count = vectors, .spills_to = kVectorSlots},
      {.name = "k", .count = 8, .reserved = 1, .spills_to = kMaskSlots},  // k0 cannot be a write mask.
      {.name = "rs"},
      {.name = "vs"},
      {.name = "ks"},
  }};
}

bool can_read_slot(const backend::Isa&, const backend::Instruction& instruction, unsigned source) {
  return role_of(instruction.source(source)) == Role::limit || can_read_memory(instruction, source);
}

}  // namespace

const backend::Isa& machine_isa(bool avx512) {
  static constexpr auto kAvx2Files = register_files(16), kAvx512Files = register_files(32);
  static constexpr backend::Isa kAvx2{kAvx2Files, kMachineOpcodes, can_read_slot};
  static constexpr backend::Isa kAvx512{kAvx512Files, kMachineOpcodes, can_read_slot};
  return avx512 ? kAvx512 : kAvx2;
}

const Operand* find_source(const backend::Instruction& instruction, Role role) {
  for (const Operand& source : instruction.sources())
    if (role_of(source) == role) return &source;
  return nullptr;
}

bool can_read_memory(const backend::Instruction& instruction, unsigned source) {
  if (!is_x86(instruction)) return false;
  const OpcodeInfo& entry = info(opcode_of(instruction));
  unsigned position = source + first_source_position(instruction);
  if (position >= entry.operand_count || instruction.source(source).tied != Operand::kUntied) return false;
  for (const Operand& other : instruction.sources())
    if (is_memory(other) && role_of(other) != Role::limit) return false;

  if (entry.operand_array[position].field == Field::rm) return position > 0 || !entry.has(kWrites);
  // The emitter moves a memory operand to the end.
  if (entry.has(kFused)) return true;
  return entry.has(kCommutative) && position + 2 == entry.operand_count &&
         entry.operand_array[position + 1].field == Field::rm;
}

}  // namespace tessera::x86
