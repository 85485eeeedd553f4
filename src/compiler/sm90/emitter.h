// Emits machine instructions from sources of any kind. It picks the form that needs the fewest moves, makes
// those moves, and uses the uniform datapath when every source is the same for the whole warp.
#pragma once

#include <unordered_map>

#include "compiler/sm90/machine.h"
#include "util/function_ref.h"

namespace tessera::sm90 {

struct Sources : std::span<const Source> {
  using std::span<const Source>::span;
  Sources(std::span<const Source> sources) : std::span<const Source>(sources) {}
  Sources(std::initializer_list<Source> sources) : std::span<const Source>(sources.begin(), sources.size()) {}
};

// One register of a result.
Source word_of(const Source& tuple, unsigned index);
// Whether the uniform datapath can read it.
bool is_per_warp(const Source& source);
inline bool is_in(const Source& source, backend::File file) {
  return source.is_value() && source.file() == file;
}
// Of two sources only the second may be anything but a register: whether they fit better the other way round.
inline bool should_exchange(const Source& a, const Source& b) {
  return !is_in(a, kGprs) && !is_zero(a) && (is_in(b, kGprs) || is_zero(b) || is_immediate(a));
}

class Emitter {
 public:
  // Without `uniform_datapath`, uniform registers are used only where an instruction demands them.
  Emitter(backend::Function& function, bool uniform_datapath);

  backend::Builder builder;

  // Whether uniform registers may be written here.
  bool can_be_uniform() const { return uniform_datapath_ && !builder.block()->divergent; }
  bool has_uniform_datapath() const { return uniform_datapath_; }

  // Makes new results. A general register is moved to a uniform one only if no form can take it, so it must
  // then hold the same in every lane.
  backend::Instruction& emit(Opcode opcode, Sources sources, Modifiers modifiers = {});
  Source op(Opcode opcode, Sources sources, Modifiers modifiers = {}) {
    return emit(opcode, sources, modifiers).result();
  }
  // The same, for an instruction whose first two sources may be exchanged.
  Source commuted(Opcode opcode, Sources sources, Modifiers modifiers = {});
  // Where `enable` is false the instruction does nothing, and its result is zero.
  backend::Instruction& emit_if(const Source& enable, Opcode opcode, Sources sources,
                                Modifiers modifiers = {});

  // LOP3 or PLOP3 of up to three inputs, whichever they are.
  Source logic(uint8_t table, Sources inputs);
  // The predicate that says whether LOP3 would give anything but zero.
  Source logic_test(uint8_t table, Sources inputs);

  // The same value in a register of that file, with the same modifiers. Moves are shared and hoisted.
  Source to_file(const Source& source, backend::File file);
  // A register without modifiers, as a block's argument needs.
  backend::Value to_value(const Source& source, backend::File file);
  // One operand for consecutive registers.
  Source tuple(Sources words, backend::File file);
  // The same, in whatever form needs no move.
  Source pair(const Source& low, const Source& high);

  // Emits once for each key, as long as the current scope is open. Keys have bit 31 clear.
  Source once(uint64_t key, FunctionRef<Source()> make);
  // Emits at the start of the kernel, once for each key.
  Source at_entry(uint64_t key, FunctionRef<Source()> make);

  // What is moved within a scope is forgotten after it. Moves of invariants go before the innermost loop.
  void open_scope();
  void close_scope();
  void open_loop(backend::Block* preheader);
  void close_loop() { loops_.pop_back(); }
  void finish();

 private:
  struct Move {
    Source result;
    uint32_t scope;
  };
  struct Loop {
    backend::Block* preheader;
    uint32_t scope;
    uint32_t first_value;
  };

  backend::Instruction& place(Opcode opcode, std::span<const Source> sources, Modifiers modifiers);
  backend::Instruction& emit_logic(Opcode opcode, uint8_t table, Sources inputs);
  Source move(const Source& source, backend::File file);
  Source shared_move(const Source& source, backend::File file);
  Source once_in(uint32_t scope, uint64_t key, FunctionRef<Source()> make);
  // Runs `make`, and takes what it emits out of the current block.
  Source divert(std::vector<backend::Instruction*>& to, size_t position, FunctionRef<Source()> make);

  bool uniform_datapath_;
  bool at_entry_ = false;
  std::vector<backend::Instruction*> prologue_;
  std::unordered_map<uint64_t, Move> moves_;
  std::vector<bool> is_open_{true};
  std::vector<uint32_t> scopes_{0};
  std::vector<Loop> loops_;
};

}  // namespace tessera::sm90
