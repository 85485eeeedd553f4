// Emits x86 machine IR: instructions, their memory operands and masks, and constants.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <unordered_map>
#include <vector>

#include "compiler/x86/assembler.h"
#include "compiler/x86/machine.h"
#include "util/function_ref.h"

namespace tessera::x86 {

inline Operand imm(int64_t value) { return Operand::immediate(value); }

// base + displacement + index * scale. Role and Form explain the other fields.
struct Memory {
  Operand base;
  int32_t displacement = 0;
  Value index;
  uint8_t scale = 1;
  Operand limit;
  int32_t offset = 0;
  Value lanes;
  uint8_t element = 0;
  bool streams = false;

  // The operand to pass where the table has the memory operand.
  Operand operand() const { return in_role(Role::base, base); }
  Memory advanced(int32_t bytes) const;
};

// A stretch of code in which what was computed earlier is still at hand: one for each open region.
struct Scope {
  uint32_t depth = 0;
  uint32_t serial = 0;
};

class Builder {
 public:
  using Operands = std::initializer_list<Operand>;

  Builder(backend::Function& function, ConstantPool& pool, bool has_avx512);

  const bool avx512;
  const unsigned width;  // Of a vector, in bytes.
  backend::Builder blocks;

  unsigned lanes() const { return width / 4; }
  backend::File mask_file() const { return avx512 ? kMask : kVector; }
  Value new_value(backend::File file) { return blocks.function.new_value(file); }

  // The result, if the table gives the instruction one, is new.
  backend::Instruction& emit(Opcode opcode, unsigned size, Operands sources);
  backend::Instruction& emit(Opcode opcode, Form form, std::span<const Operand> results,
                             std::span<const Operand> sources);
  Value op(Opcode opcode, unsigned size, Operands sources) {
    return emit(opcode, size, sources).result().value;
  }
  Value vector(Opcode opcode, Operands sources) { return op(opcode, width, sources); }
  // One of the sources is memory.operand().
  backend::Instruction& access(Opcode opcode, unsigned size, const Memory& memory, Operands sources);
  Value load(Opcode opcode, unsigned size, const Memory& memory) {
    return access(opcode, size, memory, {memory.operand()}).result().value;
  }
  // Adds the parts of the memory operand that follow the table's operands.
  void address(backend::Instruction& instruction, const Memory& memory);
  void add_source(backend::Instruction& instruction, Role role, Operand source);
  // Lanes outside the mask become zero, or for a store are left alone. A null mask changes nothing.
  backend::Instruction& under_mask(backend::Instruction& instruction, Value mask);

  Value zero(backend::File file);
  Value integer(uint64_t value);
  // `element` is the size of each, and they fill a vector.
  Value constant(std::span<const uint64_t> elements, unsigned element);
  Value splat(uint64_t value, unsigned element = 4);
  Value constant_mask(uint32_t bits);
  Value dwords(FunctionRef<uint32_t(unsigned lane)> make);
  // The address of 64 bytes of zeros.
  Value address_of_zeros();
  Value address_in_frame(int32_t displacement);

  // `preheader` is the block that enters the loop whose body this is, else null.
  void open_scope(backend::Block* preheader);
  void close_scope() { scopes_.pop_back(); }
  Scope scope() const { return {static_cast<uint32_t>(scopes_.size() - 1), scopes_.back().serial}; }
  bool is_open(Scope scope) const;
  // Runs `body`, which needs only what is at hand in the scope at `depth`, ahead of the loops since opened.
  // Returns the scope in which its results are at hand.
  Scope hoist(uint32_t depth, FunctionRef<void()> body);

 private:
  struct OpenScope {
    uint32_t serial;
    backend::Block* preheader;
  };
  struct LoadedConstant {
    Value value;
    Scope scope;
  };

  Value load_constant(Opcode opcode, std::span<const std::byte> bytes);

  ConstantPool& pool_;
  std::vector<OpenScope> scopes_;
  uint32_t scope_count_ = 0;
  backend::Block* hoisting_to_ = nullptr;
  uint32_t hoisting_depth_ = 0;
  std::unordered_map<int32_t, LoadedConstant> constants_;  // By offset in the pool.
};

}  // namespace tessera::x86
