// Turns one instruction into bytes, with the shortest of the legacy, VEX and EVEX prefixes that fits it.
#include <bit>
#include <cassert>

#include "compiler/x86/instruction.h"

namespace tessera::x86 {
namespace {

bool fits_byte(int64_t value) { return value == static_cast<int8_t>(value); }

class Encoder {
 public:
  explicit Encoder(const Instruction& instruction) : in_(instruction), info_(info(instruction.opcode)) {
    assert(info_.widths & in_.width);
    gather_fields();
  }

  Encoding run() {
    if (info_.has(kLegacy)) {
      legacy_prefix();
    } else if (in_.needs_evex()) {
      evex_prefix();
    } else {
      vex_prefix();
    }
    put(opcode_);
    if (has_modrm_ && in_.memory) memory_operand();
    if (has_modrm_ && !in_.memory) put(0xc0 | (reg_ & 7) << 3 | (rm_ & 7));
    put(immediate_, immediate_size_);
    return out_;
  }

 private:
  void gather_fields() {
    if (info_.has(kConditional)) opcode_ += static_cast<unsigned>(in_.condition);
    for (unsigned i = 0; i < info_.operand_count; ++i) place(info_.operand_array[i], in_.registers[i]);
    if (!in_.memory) {
      extend_index_ = rm_ >> 4;
      return;
    }
    rm_ = in_.address.base < kConstantPool ? in_.address.base : 0;
    if (in_.address.index != kNoRegister) extend_index_ = in_.address.index >> 3 & 1;
  }

  void place(const OperandInfo& operand, Register number) {
    // Without REX, byte registers 4 to 7 are ah to bh.
    if (operand.register_class == Class::general8 && !(in_.memory && operand.takes_memory()))
      needs_rex_ |= number >= 4;
    switch (operand.field) {
      case Field::reg: reg_ = number; break;
      case Field::vvvv: vvvv_ = number; break;
      case Field::vsib: vvvv_ = in_.address.index & 16; [[fallthrough]];
      case Field::rm:
      case Field::rr:
      case Field::mem:
        has_modrm_ = true;
        rm_ = number;
        break;
      case Field::opcode:
        opcode_ += number & 7;
        rm_ = number;
        break;
      case Field::is4: immediate_ = number << 4; [[fallthrough]];
      case Field::imm8: immediate_size_ = 1; break;
      case Field::imm32:
        immediate_size_ = info_.has(kShortImmediate) && fits_byte(immediate_) ? 1 : 4;
        if (immediate_size_ == 1) opcode_ += 2;
        break;
      case Field::imm_wide: immediate_size_ = in_.width; break;
    }
  }

  unsigned w_bit(OpcodeFlag flag) const { return info_.has(kSized) ? in_.width == 8 : info_.has(flag); }
  unsigned rxb_bits() const { return (reg_ >> 3 & 1) << 2 | extend_index_ << 1 | (rm_ >> 3 & 1); }

  void legacy_prefix() {
    static constexpr uint8_t kPrefixes[] = {0, 0x66, 0xf3, 0xf2};
    if (info_.has(kLocked)) put(0xf0);
    if (info_.prefix) put(kPrefixes[info_.prefix]);
    unsigned rex = w_bit(kVexW) << 3 | rxb_bits();
    if (rex || needs_rex_) put(0x40 | rex);
    if (info_.map) put(0x0f);
  }

  void vex_prefix() {
    unsigned tail = (~vvvv_ & 15) << 3 | (in_.width == 32 || info_.has(kLongVex)) << 2 | info_.prefix;
    if (info_.map == 1 && !w_bit(kVexW) && !(rxb_bits() & 3)) {
      put(0xc5);
      put((~rxb_bits() & 4) << 5 | tail);
    } else {
      put(0xc4);
      put((~rxb_bits() & 7) << 5 | info_.map);
      put(w_bit(kVexW) << 7 | tail);
    }
  }

  void evex_prefix() {
    assert(info_.has(kEvex));
    put(0x62);
    put((~rxb_bits() & 7) << 5 | (~reg_ & 16) | info_.map);
    put(w_bit(kEvexW) << 7 | (~vvvv_ & 15) << 3 | 4 | info_.prefix);
    put(in_.zeroing << 7 | in_.width / 32 << 5 | in_.broadcast << 4 | (~vvvv_ & 16) >> 1 | in_.mask);
    if (in_.memory) displacement_unit_ = static_cast<int>(in_.memory_size());
  }

  void memory_operand() {
    const Address& address = in_.address;
    unsigned reg = (reg_ & 7) << 3;
    if (address.base == kConstantPool) {
      put(reg | 5);
      out_.displacement_at = out_.size;
      put(address.displacement, 4);
      return;
    }
    bool indexed = address.index != kNoRegister;
    unsigned scaled_index =
        indexed ? std::countr_zero(address.scale) << 6 | (address.index & 7) << 3 : kRsp << 3;
    if (address.base == kNoRegister) {
      put(reg | 4);
      put(scaled_index | 5);
      put(address.displacement, 4);
      return;
    }
    unsigned base = address.base & 7;
    int32_t units = address.displacement / displacement_unit_;
    bool is_short = address.displacement % displacement_unit_ == 0 && fits_byte(units);
    unsigned mode = address.displacement == 0 && base != kRbp ? 0 : is_short ? 1 : 2;
    bool has_sib = indexed || base == kRsp;
    put(mode << 6 | reg | (has_sib ? 4 : base));
    if (has_sib) put(scaled_index | base);
    if (mode == 1) put(units);
    if (mode == 2) put(address.displacement, 4);
  }

  void put(int64_t value, unsigned size = 1) {
    for (unsigned i = 0; i < size; ++i) out_.bytes[out_.size++] = static_cast<uint8_t>(value >> (8 * i));
  }

  const Instruction& in_;
  const OpcodeInfo& info_;
  Encoding out_;
  unsigned opcode_ = info_.opcode;
  unsigned reg_ = info_.digit, vvvv_ = 0, rm_ = 0, extend_index_ = 0;
  bool has_modrm_ = false, needs_rex_ = false;
  int displacement_unit_ = 1;  // EVEX scales a one-byte displacement by the size of the access
  int64_t immediate_ = in_.immediate;
  unsigned immediate_size_ = 0;
};

}  // namespace

unsigned OperandInfo::size(unsigned width) const {
  switch (register_class) {
    case Class::none: return 0;
    case Class::general:
    case Class::vector: return width;
    case Class::general8: return 1;
    case Class::general16:
    case Class::mask: return 2;
    case Class::general32: return 4;
    case Class::general64: return 8;
    case Class::half: return width / 2;
    case Class::quarter: return width / 4;
    case Class::xmm: return 16;
    case Class::ymm: return 32;
  }
  return 0;
}

int OpcodeInfo::memory_operand() const {
  for (int i = 0; i < operand_count; ++i)
    if (operand_array[i].takes_memory()) return i;
  return -1;
}

bool Instruction::needs_evex() const {
  const OpcodeInfo& entry = info(opcode);
  if (!entry.has(kEvex)) return false;
  return !entry.has(kVex) || width == 64 || mask || broadcast ||
         (registers[0] | registers[1] | registers[2]) >= 16;
}

unsigned Instruction::memory_size() const {
  const OpcodeInfo& entry = info(opcode);
  return broadcast ? entry.broadcast : entry.operand_array[entry.memory_operand()].size_in_memory(width);
}

Encoding encode(const Instruction& instruction) { return Encoder(instruction).run(); }

}  // namespace tessera::x86
