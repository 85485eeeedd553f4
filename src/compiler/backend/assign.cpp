// Assigns registers in one walk over the blocks. Demand is within the limits, so a register is always to be
// had, if need be by moving other values. Blocks that disagree are reconciled on their edges.
#include <algorithm>

#include "compiler/backend/allocation.h"
#include "compiler/backend/control_flow.h"
#include "compiler/backend/parallel_copy.h"
#include "compiler/backend/register_state.h"

namespace tessera::backend {
namespace {

// The registers of a block's live-in values, followed by the registers or slots of its parameters.
using Layout = std::vector<uint16_t>;

class Assigner {
 public:
  Assigner(Function& function, const Liveness& liveness, const PerFile& limits, Plan& plan)
      : function_(function),
        plan_(plan),
        state_(function, limits),
        live_(function, liveness),
        dying_(function),
        entries_(function.blocks.size()),
        exits_(function.blocks.size()) {
    list_live_in(liveness);
  }

  void run() {
    for (Block* block : function_.blocks) {
      block_ = block;
      enter();
      walk();
      leave();
    }
    for (Block* block : function_.blocks) {
      block_ = block;
      if (block->successors.size() == 1) connect(*block->successors[0]);
    }
  }

 private:
  const RegisterFile& describe(File file) const { return function_.isa.files[file]; }
  bool is_slot(Value value) const { return describe(value.file()).is_memory(); }
  uint16_t location(Value value) {
    return is_slot(value) ? plan_.register_for(value) : state_.register_of(value);
  }
  bool is_free(Value value, uint16_t reg) const {
    return reg != kNoRegister && state_.free(value.file())[reg];
  }

  void list_live_in(const Liveness& liveness) {
    ValueSet live(function_);
    for (uint32_t boundary = 0; boundary < 2 * function_.blocks.size(); ++boundary) {
      for (Value value : liveness.changes(boundary)) {
        if (!is_slot(value)) live.toggle(value);
      }
      if (boundary % 2 != 0) continue;
      live_in_.insert(live_in_.end(), live.values().begin(), live.values().end());
      live_in_starts_.push_back(static_cast<uint32_t>(live_in_.size()));
    }
  }

  std::span<const Value> live_in(const Block& block) const {
    return std::span(live_in_).first(live_in_starts_[block.index + 1]).subspan(live_in_starts_[block.index]);
  }

  void list_entry_values(const Block& block, std::span<const Value> last) {
    std::span<const Value> live = live_in(block);
    values_.assign(live.begin(), live.end());
    values_.insert(values_.end(), last.begin(), last.end());
  }

  void enter() {
    list_entry_values(*block_, block_->parameters);
    Layout& entry = entries_[block_->index];
    if (block_->index != 0 && block_->predecessors[0]->successors.size() == 1) {
      choose_entry(entry);
      return;
    }
    // A value that nothing defines is live into the function, and may be anywhere.
    entry.resize(values_.size(), kNoRegister);
    for (size_t i = 0; i < values_.size(); ++i) {
      state_.put(values_[i], entry[i] != kNoRegister ? entry[i] : any_register(values_[i], {}));
    }
  }

  // Values stay where the likeliest predecessor has them, except that a loop starts over from the plan.
  void choose_entry(Layout& entry) {
    const Block* likeliest = block_->predecessors[0];
    bool divergent = block_->divergent;
    for (const Block* predecessor : block_->predecessors) {
      if (likeliest->cold && !predecessor->cold && predecessor->index < block_->index)
        likeliest = predecessor;
      divergent |= predecessor->divergent;
    }
    const Layout& arrival = exits_[likeliest->index];
    size_t live_count = live_in(*block_).size();
    entry.assign(values_.size(), kNoRegister);
    auto offer = [&](const auto& choose) {
      for (size_t i = 0; i < values_.size(); ++i) {
        if (entry[i] != kNoRegister) continue;
        uint16_t reg = is_slot(values_[i]) ? location(values_[i]) : choose(values_[i], i);
        if (!is_slot(values_[i]) && !is_free(values_[i], reg)) continue;
        entry[i] = reg;
        if (!is_slot(values_[i])) state_.put(values_[i], reg);
      }
    };
    offer([&](Value value, size_t) {
      return function_.is_pinned(value) ? plan_.register_for(value) : kNoRegister;
    });
    offer([&](Value value, size_t i) {
      bool stays = !is_loop_header(*block_) || (divergent && describe(value.file()).per_warp);
      return (stays && i < live_count) || arrival[i] == plan_.register_for(value) ? arrival[i] : kNoRegister;
    });
    offer([&](Value value, size_t) { return plan_.register_for(value); });
    offer([&](Value, size_t i) { return arrival[i]; });
    offer([&](Value value, size_t) { return any_register(value, {}); });
    for (size_t i = live_count; i < values_.size(); ++i) plan_.register_for(values_[i]) = entry[i];
  }

  void leave() {
    for (const Block* successor : block_->successors) {
      list_entry_values(*successor, block_->arguments);
      Layout& layout = block_->successors.size() == 1 ? exits_[block_->index] : entries_[successor->index];
      layout.reserve(values_.size());
      for (Value value : values_) layout.push_back(location(value));
    }
    state_.clear();
  }

  void walk() {
    deaths_.find(*block_, live_);
    for (Value parameter : block_->parameters) {
      if (!live_.contains(parameter)) state_.remove(parameter);
    }
    code_.clear();
    for (Instruction* instruction : block_->instructions) {
      dying_.clear();
      for (Value value : deaths_.next()) dying_.insert(value);
      assign(*instruction);
      code_.push_back(instruction);
    }
    block_->instructions = code_;
  }

  void assign(Instruction& instruction) {
    unsigned placed_files = 0;
    for (const Operand& operand : instruction.operands()) {
      if (is_placed(function_, operand)) placed_files |= 1U << operand.file();
    }
    for (File file = 0; placed_files >> file; ++file) {
      if (!(placed_files >> file & 1) || place_without_moves(instruction, file)) continue;
      std::vector<Move> moves = rearrange(function_, instruction, file, dying_, plan_, state_);
      emit_moves(file, moves, state_.free(file));
    }
    for (Operand& source : instruction.sources()) {
      if (source.is_value() && source.width == 1) source.reg = location(source.value);
    }
    for (const Operand& source : instruction.sources()) {
      if (source.is_value() && source.tied != Operand::kUntied)
        instruction.result(source.tied).reg = source.reg;
    }
    for (Value value : dying_.values()) state_.remove(value);
    define_results(instruction);
    for (Value value : dying_.values()) state_.remove(value);
  }

  // The usual case: the plan has the sources in place and the results' registers free.
  bool place_without_moves(Instruction& instruction, File file) {
    RegisterSet read;
    for (const Operand& source : instruction.sources()) {
      if (!source.is_value() || source.file() != file) continue;
      unsigned base = state_.register_of(source.values()[0]);
      if ((source.fixed || source.width > 1) && base != source.reg) return false;
      if (base % tuple_alignment(describe(file), source.width) != 0) return false;
      for (unsigned i = 0; i < source.width; ++i) {
        if (state_.register_of(source.values()[i]) != base + i) return false;
        if (source.tied == Operand::kUntied && dying_.contains(source.values()[i])) read[base + i] = true;
      }
    }
    RegisterSet written;
    for (unsigned i = 0; i < instruction.result_count; ++i) {
      Operand& result = instruction.result(i);
      if (!is_placed(function_, result) || result.file() != file) continue;
      if (!result.fixed) result.reg = plan_.register_for(result.values()[0]);
      if (const Operand* source = tied_source(instruction, i)) {
        if (state_.register_of(source->values()[0]) != result.reg) return false;
        continue;
      }
      if (result.reg % tuple_alignment(describe(file), result.width) != 0) return false;
      RegisterSet available =
          (result.early_clobber ? state_.free(file) : state_.free(file) | read) & ~written;
      for (unsigned reg = result.reg; reg < result.reg + result.width; ++reg) {
        if (reg >= kMaxRegisters || !available[reg]) return false;
        written[reg] = true;
      }
    }
    return true;
  }

  void define_results(Instruction& instruction) {
    auto has_place = [&](unsigned i) {
      return is_placed(function_, instruction.result(i)) || tied_source(instruction, i);
    };
    for (unsigned i = 0; i < instruction.result_count; ++i) {
      if (!has_place(i)) continue;
      unsigned reg = instruction.result(i).reg;
      for (Value value : instruction.result(i).values()) state_.put(value, reg++);
    }
    for (bool early : {true, false}) {
      for (unsigned i = 0; i < instruction.result_count; ++i) {
        Operand& result = instruction.result(i);
        if (!result.is_value() || result.early_clobber != early || has_place(i)) continue;
        result.reg = is_slot(result.value) ? location(result.value) : choose_register(instruction, result);
        if (!is_slot(result.value)) state_.put(result.value, result.reg);
      }
    }
  }

  uint16_t choose_register(const Instruction& instruction, const Operand& result) {
    Value value = result.value;
    uint16_t& planned = plan_.register_for(value);
    if (!result.early_clobber && is_free(value, planned)) return planned;
    RegisterSet read;
    for (const Operand& source : instruction.sources()) {
      if (!source.is_value() || source.file() != value.file()) continue;
      if (!result.early_clobber && is_free(value, source.reg)) return replan(value, source.reg);
      for (unsigned i = 0; i < source.width && result.early_clobber; ++i) read[source.reg + i] = true;
    }
    if (is_free(value, planned) && !read[planned]) return planned;
    return replan(value, any_register(value, read));
  }

  // The rest of a web without a plan follows its first value.
  uint16_t replan(Value value, uint16_t reg) {
    uint16_t& planned = plan_.register_for(value);
    if (planned == kNoRegister) planned = reg;
    return reg;
  }

  uint16_t any_register(Value value, const RegisterSet& excluded) const {
    uint16_t reg = state_.highest(value.file(), state_.free(value.file()) & ~excluded);
    if (reg == kNoRegister) throw Exhausted{value.file()};
    return reg;
  }

  void emit_moves(File file, std::vector<Move>& moves, RegisterSet free) {
    if (moves.empty()) return;
    if (block_->divergent && describe(file).per_warp) throw Exhausted{file};
    for (const Move& move : moves) free[move.from] = free[move.to] = false;
    emit_register_moves(function_, moves, state_.highest(file, free), code_);
  }

  void connect(const Block& successor) {
    const Layout& exit = exits_[block_->index];
    const Layout& entry = entries_[successor.index];
    if (exit == entry) return;
    list_entry_values(successor, block_->arguments);
    code_.clear();
    std::vector<Move> moves;
    // Slots come after their registers, which by then are as the successor has them.
    for (File file = 0; file < function_.isa.files.size(); ++file) {
      moves.clear();
      for (size_t i = 0; i < values_.size(); ++i) {
        if (values_[i].file() == file && exit[i] != entry[i])
          moves.push_back({values_[i], exit[i], entry[i]});
      }
      if (moves.empty()) continue;
      if (describe(file).is_memory()) {
        emit_slot_moves(function_, moves, find_scratch(file, entry), code_);
      } else {
        emit_moves(file, moves, free_in(file, entry));
      }
    }
    block_->instructions.insert(block_->instructions.end() - 1, code_.begin(), code_.end());
  }

  RegisterSet free_in(File file, const Layout& layout) const {
    RegisterSet free = state_.usable(file);
    for (size_t i = 0; i < values_.size(); ++i) {
      if (values_[i].file() == file) free[layout[i]] = false;
    }
    return free;
  }

  SlotScratch find_scratch(File slots, const Layout& entry) const {
    SlotScratch scratch{};
    while (describe(scratch.file).spills_to != slots) ++scratch.file;
    scratch.reg = state_.highest(scratch.file, free_in(scratch.file, entry));
    scratch.free_slot = static_cast<uint16_t>(plan_.slot_counts[slots]);
    for (size_t i = 0; i < values_.size() && scratch.reg == kNoRegister; ++i) {
      if (values_[i].file() == scratch.file && !function_.is_pinned(values_[i])) {
        scratch.reg = entry[i];
        scratch.occupant = values_[i];
      }
    }
    if (scratch.reg == kNoRegister) throw Exhausted{scratch.file};
    return scratch;
  }

  Function& function_;
  Plan& plan_;
  RegisterState state_;
  LiveSet live_;
  ValueSet dying_;
  std::vector<Layout> entries_;
  std::vector<Layout> exits_;   // Of blocks with one successor, in that one's order.
  std::vector<Value> values_;   // What a layout describes.
  std::vector<Value> live_in_;  // Of each block in turn, in registers.
  std::vector<uint32_t> live_in_starts_{0};
  Deaths deaths_;
  std::vector<Instruction*> code_;
  Block* block_ = nullptr;
};

}  // namespace

void assign_registers(Function& function, const Liveness& liveness, const PerFile& limits, Plan& plan) {
  Assigner(function, liveness, limits, plan).run();
}

}  // namespace tessera::backend
