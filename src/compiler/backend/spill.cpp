// Spills one register file by Belady's rule, after Braun and Hack, "Register Spilling and Live-Range
// Splitting for SSA-Form Programs".
//
// A spilled value gets a twin in the file it spills to, stored once at a point that dominates its evictions.
// Each reload gives it a new name. Names that meet at a join are merged, which saves rebuilding SSA form.
#include <algorithm>
#include <tuple>

#include "compiler/backend/allocation.h"
#include "compiler/backend/control_flow.h"
#include "compiler/backend/next_use.h"
#include "util/union_find.h"

namespace tessera::backend {
namespace {

// A value that only some paths bring to a join in a register is reloaded on the others if needed this soon.
constexpr uint32_t kSoon = 100;

struct Resident {
  Value value;
  Value name;
  bool lives_on;  // At an exit: it is more than an argument.
};

struct NextUse {
  Value value;
  uint32_t distance;
};

struct Record {
  Block* home = nullptr;
  const Instruction* recipe = nullptr;  // Recomputes the value.
  Block* evictions = nullptr;           // Their common dominator.
  Value twin;
  Value name;  // While resident.
  bool arrives_spilled = false;
  uint32_t votes = 0;
};

class Spiller {
 public:
  Spiller(Function& function, const Liveness& liveness, std::span<const PerFile> demands, File file,
          uint32_t capacity)
      : function_(function),
        live_(function, liveness),
        demands_(demands),
        file_(file),
        capacity_(capacity),
        uses_(function, file),
        records_(function.value_count()),
        resident_(function),
        wanted_(function),
        entries_(function.blocks.size()),
        exits_(function.blocks.size()) {}

  void run() {
    for (Block* block : function_.blocks) {
      block_ = block;
      uses_.enter(*block);
      deaths_.find(*block, live_, 1U << file_);
      choose_entry();
      entries_[block->index] = save();
      walk_block();
      live_.seek(Liveness::exit(*block));
      exits_[block->index] = save();
    }
    for (Block* block : function_.blocks) {
      if (block->successors.size() == 1) connect(*block, *block->successors[0]);
    }
    for (Block* block : function_.blocks) {
      for (Value& parameter : block->parameters) {
        if (is_ours(parameter) && record(parameter).arrives_spilled) parameter = twin(parameter);
      }
    }
    insert_stores();
    apply_names();
  }

 private:
  bool is_ours(Value value) const { return value.file() == file_; }
  Record& record(Value value) { return records_[value.index()]; }
  uint32_t free_count() const { return capacity_ - resident_.counts()[file_]; }

  Value new_twin(Value value) { return function_.new_alias(value, function_.isa.files[file_].spills_to); }
  Value twin(Value value) {
    if (!record(value).twin) record(value).twin = new_twin(value);
    return record(value).twin;
  }

  std::vector<Resident> save() {
    std::vector<Resident> state;
    state.reserve(resident_.values().size());
    for (Value value : resident_.values())
      state.push_back({value, record(value).name, live_.contains(value)});
    return state;
  }

  void restore(std::span<const Resident> state) {
    resident_.clear();
    for (Resident resident : state) admit(resident.value, resident.name);
  }

  void admit(Value value, Value name) {
    resident_.insert(value);
    record(value).name = name;
  }

  void evict(Value value) {
    if (function_.is_pinned(value)) throw Exhausted{file_};
    resident_.erase(value);
    record(value).evictions = common_dominator(record(value).evictions, block_);
  }

  // What the instruction at `position` reads stays, unless the room is for the one before it.
  void make_room(uint32_t count, uint32_t position, bool after = false) {
    while (free_count() < count) {
      Value victim;
      uint64_t farthest = 0;
      for (Value value : resident_.values()) {
        // Recomputing needs no store and no memory.
        uint64_t distance =
            (uint64_t{uses_.distance(value, position)} + after) * (record(value).recipe ? 4 : 1);
        if (distance <= farthest || function_.is_pinned(value)) continue;
        farthest = distance;
        victim = value;
      }
      if (!victim) throw Exhausted{file_};
      evict(victim);
    }
  }

  void reload(Value value) {
    if (block_->divergent && function_.isa.files[file_].per_warp) throw Exhausted{file_};
    Value name = function_.new_alias(value, file_);
    if (const Instruction* recipe = record(value).recipe) {
      code_.push_back(function_.clone(*recipe));
      code_.back()->result().value = name;
    } else {
      code_.push_back(new_copy(function_, name, twin(value)));
    }
    admit(value, name);
  }

  void nominate(Value value) {
    if (!wanted_.insert(value)) return;
    record(value).votes = 0;
    candidates_.push_back({value, uses_.distance(value, 0)});
  }

  void choose_entry() {
    wanted_.clear();
    candidates_.clear();
    for (Value parameter : block_->parameters) {
      if (!is_ours(parameter)) continue;
      record(parameter).home = block_;
      nominate(parameter);
    }
    uint32_t voters = count_votes();
    if (is_loop_header(*block_)) {
      for (Value value : live_.values()) {
        if (is_ours(value)) nominate(value);
      }
      choose_for_loop();
    } else {
      choose_for_join(voters);
    }
    std::stable_partition(candidates_.begin(), candidates_.end(),
                          [&](NextUse use) { return function_.is_pinned(use.value); });
    candidates_.resize(std::min<size_t>(candidates_.size(), capacity_));

    resident_.clear();
    for (NextUse use : candidates_) {
      const Record& chosen = record(use.value);
      if (chosen.home == block_) {
        admit(use.value, use.value);
      } else {
        admit(use.value, chosen.votes != 0 ? chosen.name : function_.new_alias(use.value, file_));
      }
    }
    for (Value parameter : block_->parameters) {
      if (!is_ours(parameter) || resident_.contains(parameter)) continue;
      if (function_.is_pinned(parameter)) throw Exhausted{file_};
      record(parameter).arrives_spilled = true;
    }
  }

  // Each earlier predecessor votes for what it brings in registers, cold ones only if there are no others.
  uint32_t count_votes() {
    std::span<Block* const> predecessors = block_->predecessors;
    bool any_hot = std::any_of(predecessors.begin(), predecessors.end(), [&](const Block* predecessor) {
      return !predecessor->cold && predecessor->index < block_->index;
    });
    uint32_t voters = 0;
    for (const Block* predecessor : predecessors) {
      if (predecessor->index >= block_->index || (any_hot && predecessor->cold)) continue;
      ++voters;
      restore(exits_[predecessor->index]);
      for (Value value : resident_.values()) {
        if (!live_.contains(value)) continue;
        nominate(value);
        ++record(value).votes;
      }
      for (size_t i = 0; i < predecessor->arguments.size(); ++i) {
        Value argument = predecessor->arguments[i];
        if (is_ours(argument) && (resident_.contains(argument) || record(argument).recipe)) {
          ++record(block_->parameters[i]).votes;
        }
      }
    }
    return voters;
  }

  void sort_candidates(const auto& rank) {
    std::sort(candidates_.begin(), candidates_.end(), [&](NextUse a, NextUse b) {
      return std::tuple(rank(a), a.distance, a.value.index()) <
             std::tuple(rank(b), b.distance, b.value.index());
    });
  }

  void choose_for_join(uint32_t voters) {
    std::erase_if(candidates_, [&](NextUse use) {
      uint32_t votes = record(use.value).votes;
      return votes < voters && (votes == 0 || use.distance > kSoon) && !function_.is_pinned(use.value);
    });
    if (candidates_.size() <= capacity_) return;
    sort_candidates([&](NextUse use) { return record(use.value).votes < voters; });
  }

  // Leaves out as many values as the body is short of registers, so that it need not evict: first those that
  // it never reads, then invariants. What the loop changes would need a store as well, and stays.
  void choose_for_loop() {
    uint32_t demand = 0;
    for (uint32_t i = block_->index; i < block_->loop_end; ++i) {
      if (!function_.blocks[i]->cold || block_->cold) demand = std::max(demand, demands_[i][file_]);
    }
    auto stays = [&](NextUse use) {
      return record(use.value).home == block_ || function_.is_pinned(use.value);
    };
    std::erase_if(candidates_, [&](NextUse use) {
      bool stays_out = !stays(use) && use.distance >= NextUses::kLoopExit && record(use.value).votes == 0;
      demand -= stays_out && demand > 0;
      return stays_out;
    });
    sort_candidates([&](NextUse use) {
      if (stays(use)) return 0;
      return use.distance >= NextUses::kLoopExit ? 3 : record(use.value).recipe ? 2 : 1;
    });
    for (; demand > capacity_ && !candidates_.empty() && !stays(candidates_.back()); --demand) {
      candidates_.pop_back();
    }
  }

  void walk_block() {
    code_.clear();
    for (Value parameter : block_->parameters) {
      if (!live_.contains(parameter)) resident_.erase(parameter);
    }
    for (uint32_t position = 0; position < block_->instructions.size(); ++position) {
      visit(*block_->instructions[position], position);
    }
    block_->instructions = code_;
  }

  void visit(Instruction& instruction, uint32_t position) {
    int folded = choose_folded_source(instruction);
    for (int i = 0; i < instruction.source_count; ++i) {
      for (Value value : instruction.source(i).values()) {
        if (!is_ours(value) || i == folded) continue;
        if (resident_.contains(value)) continue;
        make_room(1, position);
        reload(value);
      }
    }
    make_room(early_results(function_, instruction)[file_], position);
    if (folded >= 0) instruction.source(folded).value = twin(instruction.source(folded).value);
    for_each_value(instruction.sources(), [&](Value& value) {
      if (is_ours(value)) value = record(value).name;
    });
    const std::span<const Value> dying = deaths_.next();
    for (Value value : dying) resident_.erase(value);

    uint32_t result_count = 0;
    for_each_value(instruction.results(), [&](Value value) { result_count += is_ours(value); });
    make_room(result_count, position + 1, true);
    for_each_value(instruction.results(), [&](Value value) {
      if (!is_ours(value)) return;
      record(value).home = block_;
      if (is_rematerializable(instruction)) record(value).recipe = &instruction;
      admit(value, value);
    });
    for (Value value : dying) resident_.erase(value);
    code_.push_back(&instruction);
  }

  int choose_folded_source(const Instruction& instruction) {
    const Isa& isa = function_.isa;
    for (int i = instruction.source_count; i-- > 0;) {
      const Operand& source = instruction.source(i);
      if (!source.is_value() || source.width > 1 || source.fixed || source.tied != Operand::kUntied) continue;
      if (!is_ours(source.value) || resident_.contains(source.value) || record(source.value).recipe) continue;
      if (instruction.opcode == kCopy) return is_ours(instruction.result().value) ? i : -1;
      if (!isa.can_read_slot || !isa.files[isa.files[file_].spills_to].is_memory()) return -1;
      if (isa.can_read_slot(isa, instruction, i)) return i;
    }
    return -1;
  }

  // Turns the state at the end of `from` into the one that `to` starts with.
  void connect(Block& from, const Block& to) {
    block_ = &from;
    code_.clear();
    restore(exits_[from.index]);
    for (size_t i = 0; i < from.arguments.size(); ++i) {
      Value& argument = from.arguments[i];
      if (is_ours(argument) && record(to.parameters[i]).arrives_spilled) argument = pass_spilled(argument);
    }
    wanted_.clear();
    for (Resident resident : entries_[to.index]) {
      if (record(resident.value).home == &to) continue;
      wanted_.insert(resident.value);
      names_.unite(resident.name.index(), name_of(resident.value).index());
    }
    for (Value& argument : from.arguments) {
      if (is_ours(argument)) argument = name_of(argument);
    }
    for (Resident resident : exits_[from.index]) {
      if (resident.lives_on && !wanted_.contains(resident.value)) evict(resident.value);
    }
    from.instructions.insert(from.instructions.end() - 1, code_.begin(), code_.end());
  }

  // On an edge there is room for all that the successor needs.
  Value name_of(Value value) {
    if (!resident_.contains(value)) reload(value);
    return record(value).name;
  }

  // A twin of its own is short-lived, and so likely to share the parameter's slot.
  Value pass_spilled(Value argument) {
    if (!resident_.contains(argument)) {
      if (!record(argument).recipe) return twin(argument);
      if (free_count() == 0) evict_any();
      reload(argument);
    }
    Value stored = new_twin(argument);
    code_.push_back(new_copy(function_, stored, record(argument).name));
    return stored;
  }

  void evict_any() {
    std::span<const Value> values = resident_.values();
    auto unpinned = [&](Value value) { return !function_.is_pinned(value); };
    auto found = std::find_if(values.rbegin(), values.rend(), unpinned);
    if (found == values.rend()) throw Exhausted{file_};
    evict(*found);
  }

  // The least nested block between the definition and the evictions. It must be in no loop that the
  // definition is outside of, where the value would have been evicted by the second iteration.
  static Block* store_block(const Record& record) {
    Block* best = nullptr;
    for (Block* block = record.evictions;; block = block->dominator) {
      bool better = !best || block->loop_depth < best->loop_depth;
      if (better && loop_contains(block->loop, *record.home)) best = block;
      if (block == record.home) return best;
    }
  }

  void insert_stores() {
    std::vector<std::vector<Value>> at_start(function_.blocks.size());
    wanted_.clear();
    for (uint32_t index = 0; index < records_.size(); ++index) {
      const Record& spilled = records_[index];
      if (!spilled.twin || spilled.arrives_spilled) continue;
      Block* block = store_block(spilled);
      if (block == spilled.home) {
        wanted_.insert(Value(file_, index));
      } else {
        at_start[block->index].emplace_back(file_, index);
      }
    }
    auto store = [&](Value value) { code_.push_back(new_copy(function_, twin(value), value)); };
    auto store_if_wanted = [&](Value value) {
      if (wanted_.contains(value)) store(value);
    };
    for (Block* block : function_.blocks) {
      code_.clear();
      for (Value value : at_start[block->index]) store(value);
      for (Value parameter : block->parameters) store_if_wanted(parameter);
      for (Instruction* instruction : block->instructions) {
        code_.push_back(instruction);
        for_each_value(instruction->results(), store_if_wanted);
      }
      block->instructions = code_;
    }
  }

  // Also drops the constants and reloads that were evicted before their first use.
  void apply_names() {
    wanted_.clear();
    auto rename = [&](Value& value) { value = Value(value.file(), names_.find(value.index())); };
    auto read = [&](Value& value) {
      rename(value);
      wanted_.insert(value);
    };
    for (Block* block : function_.blocks) {
      for (Value& parameter : block->parameters) rename(parameter);
      for (Value& argument : block->arguments) read(argument);
      for (Instruction* instruction : block->instructions) {
        for_each_value(instruction->results(), rename);
        for_each_value(instruction->sources(), read);
      }
    }
    for (Block* block : function_.blocks) {
      std::erase_if(block->instructions, [&](const Instruction* instruction) {
        bool is_reload = instruction->opcode == kCopy && instruction->result().is_value();
        return (is_reload || is_rematerializable(*instruction)) &&
               !wanted_.contains(instruction->result().value);
      });
    }
  }

  Function& function_;
  LiveSet live_;
  Deaths deaths_;
  std::span<const PerFile> demands_;
  File file_;
  uint32_t capacity_;
  NextUses uses_;
  std::vector<Record> records_;
  ValueSet resident_;
  ValueSet wanted_;
  UnionFind names_;
  std::vector<std::vector<Resident>> entries_;
  std::vector<std::vector<Resident>> exits_;
  std::vector<NextUse> candidates_;
  std::vector<Instruction*> code_;
  Block* block_ = nullptr;
};

}  // namespace

void spill(Function& function, const Liveness& liveness, std::span<const PerFile> demands, File file,
           uint32_t capacity) {
  Spiller(function, liveness, demands, file, capacity).run();
}

}  // namespace tessera::backend
