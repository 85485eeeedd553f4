// Instruction selection: one walk over the IR, in order.
//
// Every value is selected where it stands. A pattern that absorbs an operand reads that operand's own
// operands, and dead-code removal then drops what nothing reads.
#pragma once

#include <array>
#include <optional>

#include "compiler/analysis/uniformity.h"
#include "compiler/ir/walk.h"
#include "compiler/sm90/emitter.h"
#include "compiler/sm90/reconvergence.h"

namespace tessera::sm90 {

class Selector {
 public:
  Selector(const ir::Shader& shader, const analysis::Uniformity& uniformity, backend::Function& function,
           bool uniform_datapath);
  void run();

  // The bytes of local memory that the shader's variables take.
  uint32_t variable_bytes() const { return align_up(shader_.local_size, 16); }

 private:
  // A value is a run of words, with narrow components packed. A narrow scalar may lie anywhere in its word,
  // among other bits. A boolean is a predicate, which may be negated.
  struct Selected {
    std::span<Source> words;
    uint8_t byte = 0;
    bool zero_extended = false;
  };

  // One byte of a word; with no word, any byte will do.
  struct Byte {
    static constexpr uint8_t kSign = 8;  // In `index`: eight copies of its top bit.
    bool is_zero() const { return is_immediate(word) && (word.bits >> 8 * (index % kSign) & 0xff) == 0; }
    Source word;
    uint8_t index = 0;
  };
  using Bytes = std::array<Byte, 4>;

  struct Address {
    Source index, base;
    uint32_t offset = 0;
  };

  // Kinds of key for Emitter::once and at_entry.
  static constexpr uint32_t kSpecialRegister = 1 << 28, kWarpIndex = 2 << 28, kHalvesOfBytes = 3 << 28,
                            kWideAddress = 4 << 28;

  // An open construct.
  struct Target {
    const ir::Instr* construct;
    backend::Block* end = nullptr;
    backend::Block* header = nullptr;
    std::optional<uint32_t> barrier;
    uint32_t label = 0;
    std::vector<backend::File> result_files, parameter_files;
  };

  // select_values.cpp
  static unsigned word_count(ir::Type type);
  void define(ir::Value value, Sources words, unsigned byte = 0);
  void define(ir::Value value, const Source& tuple);
  Selected selected(ir::Value value);
  std::span<Source> words(ir::Value value) { return selected(value).words; }
  // A scalar of up to 32 bits, at the bottom of its word.
  Source word(ir::Value value);
  // Any value as one operand.
  Source operand(ir::Value value);
  Source pair(ir::Value value) { return e_.pair(words(value)[0], words(value)[1]); }
  // Whether it is this op, near its only user, and better computed there.
  bool absorbs(const ir::Instr* user, ir::Value value, ir::Op op);
  Bytes bytes_of(ir::Value value, unsigned depth = 0);
  std::optional<Bytes> moved_bytes(ir::Value value, unsigned depth);
  Bytes extended_bytes(ir::Value value, unsigned depth);
  Source gather(const Bytes& bytes);
  void define_bytes(ir::Value value, const Bytes& bytes);
  void select_vector(ir::Value instr);
  void select_extract(ir::Value instr);
  void select_resize(ir::Value instr);
  void select_choice(ir::Value instr);

  // select_integer.cpp
  bool select_integer(ir::Value instr);
  bool select_wide_integer(ir::Value instr);
  Source add(const Source& a, const Source& b) { return add(a, b, immediate(0)); }
  Source add(Source a, Source b, Source c);
  std::optional<Source> add_to(ir::Value term, const Source& addend);
  Source select_dot(ir::Value instr, const Source& addend);
  Source select_add(ir::Value instr);
  Source shift(ir::Op op, const Source& value, const Source& count);
  Source select_extremum(ir::Value instr);
  void select_wide_add(ir::Value instr);
  std::optional<Source> wide_product(ir::Value value, const Source& addend);
  void select_wide_multiply(ir::Value instr);
  void select_wide_shift(ir::Value instr);

  // select_logic.cpp
  struct LogicTree;
  LogicTree logic_tree(ir::Value instr);
  void select_logic(ir::Value instr);
  Source compare(ir::Value comparison, Combine combine, const Source& other);
  Source compare_integers(ir::Value comparison, Modifiers combine, const Source& other);
  Source compare_floats(ir::Value comparison, Combine combine, const Source& other);

  // select_float.cpp
  bool select_float(ir::Value instr);
  bool select_conversion(ir::Value instr);
  Source select_arithmetic(ir::Value instr, Modifiers modifiers);
  Source select_float_extremum(ir::Value instr);
  Source convert_to_integer(ir::Value instr);
  Source float_source(ir::Value value, bool negate = false);
  Source half_source(ir::Value value);
  void select_sign(ir::Value instr);
  Source convert_float(ir::Value instr);
  std::optional<Source> pack_conversions(ir::Value low, ir::Value high);

  // select_memory.cpp
  void plan_addresses();
  void place_anchor(ir::Value value);
  Address address_of(const ir::Instr* instr);
  Address global_address(const ir::Address& address);
  Address near_address(const ir::Address& address, uint32_t start, bool takes_uniform);
  void select_load(ir::Value instr);
  bool select_argument(ir::Value instr);
  Source load_piece(const ir::Instr* instr, const Address& address, unsigned at, unsigned size);
  void select_store(ir::Value instr);
  void select_atomic(ir::Value instr);
  void select_compare_exchange(ir::Value instr);
  void select_fence(ir::Value instr);

  // select_system.cpp
  bool select_system(ir::Value instr);
  bool select_subgroup(ir::Value instr);
  Source special(SpecialRegister special);
  Source select_shuffle(ir::Value instr, Shuffle mode);
  Source select_reduce(ir::Value instr);
  void select_row(ir::Value instr, Opcode opcode, Modifiers modifiers);
  // Generated from ops.py.
  bool select_intrinsic(ir::Value instr);

  // select_matrix.cpp
  bool select_matrix(ir::Value instr);
  Source registers(ir::Value vector);
  Source descriptors(ir::Value vector);
  void select_warp_multiply(ir::Value instr);
  void select_copy(ir::Value instr);
  void select_ownership(ir::Value instr, Opcode opcode, std::vector<Source> sources);
  void select_group_multiply(ir::Value instr);
  void pin_parameters();

  // select_control.cpp
  void find_scalar_values();
  void select(const ir::Region& region);
  void select(ir::Value instr);
  void select_construct(ir::Value construct);
  void select_if(ir::Value branch);
  void select_loop(ir::Value loop, size_t depth);
  void select_jump(const ir::Instr* jump);
  void close(const Target& target);
  backend::Block* new_block();
  std::vector<backend::File> files_for(ir::ValueSpan values);
  void define_parameters(backend::Block* block, ir::ValueSpan values, std::span<const backend::File> files);
  void jump(backend::Block* block, ir::ValueSpan values, std::span<const backend::File> files);

  const ir::Shader& shader_;
  const analysis::Uniformity& uniformity_;
  const Reconvergence reconvergence_;
  const ir::ValueMap<uint32_t> uses_;
  Emitter e_;
  Arena arena_;
  ir::ValueMap<Selected> selected_;

  // What is expected to end up in uniform registers.
  ir::ValueMap<bool> is_scalar_;
  // For an offset that global accesses add constants to: the largest of them, and the sum.
  struct Anchor {
    std::optional<int32_t> distance;
    Source sum;
  };
  ir::ValueMap<Anchor> anchors_;

  std::vector<Target> targets_;
  bool divergent_ = false;
  uint32_t open_barriers_ = 0;
  uint32_t labels_ = 0;
};

}  // namespace tessera::sm90
