// Lays instructions, branches and constants out as position-independent code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/x86/instruction.h"

namespace tessera::x86 {

// Read-only data, each distinct entry once. An entry's size is a power of two, and it is aligned to that.
class ConstantPool {
 public:
  // Returns the entry's offset.
  int32_t add(std::span<const std::byte> entry);
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
  std::unordered_map<std::string, int32_t> offsets_;
};

enum class Label : uint32_t {};

class Assembler {
 public:
  Assembler(bool has_avx512, bool keep_listing) : has_avx512_(has_avx512), keep_listing_(keep_listing) {}

  void emit(const Instruction& instruction);

  Label make_label();
  void bind(Label label);
  void jump(Label target, std::optional<Condition> condition = {});
  void call(Label target);
  // Pads with no-ops up to a multiple of `alignment`, a power of two up to 64.
  void align(unsigned alignment);

  // The code, then the pool. It must be placed at a multiple of 64.
  std::vector<std::byte> finish(const ConstantPool& pool);
  const std::string& listing() const { return listing_; }
  unsigned instruction_count() const { return instruction_count_; }

 private:
  // Whatever has a size that depends on the layout. Gaps lie between the bytes of `bytes_`.
  struct Gap {
    enum class Kind : uint8_t { jump, branch, call, padding } kind;
    uint8_t size;
    uint8_t parameter;  // the condition or the alignment
    Label target;
    uint32_t position;
    uint32_t growth = 0;  // the sizes of all gaps up to and including this one
  };
  struct Place {
    uint32_t position = 0;
    uint32_t gaps_before = 0;
  };
  struct PoolReference {
    Place end;             // of the instruction
    uint8_t bytes_to_end;  // from its displacement
  };

  Place here() const;
  uint32_t offset(Place place) const;
  int32_t distance(const Gap& gap) const;
  void add_gap(Gap::Kind kind, unsigned size, unsigned parameter, Label target);
  void relax();
  void fill(const Gap& gap, std::vector<std::byte>& code) const;
  void list(const std::string& line);

  std::vector<std::byte> bytes_;
  std::vector<Gap> gaps_;
  std::vector<Place> labels_;
  std::vector<PoolReference> pool_references_;
  [[maybe_unused]] bool has_avx512_;
  bool keep_listing_;
  std::string listing_;
  unsigned instruction_count_ = 0;
};

}  // namespace tessera::x86
