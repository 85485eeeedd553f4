// SSA construction. A local variable is cut into equal cells, and each cell's value is threaded through the
// constructs that write it. With structured control flow that takes two walks and no dominance frontiers.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/opt/passes.h"

namespace tessera::opt {
namespace {

using namespace ir;

// A run-time offset costs a select for each cell.
constexpr uint32_t kMaxSelectedScalars = 8;

Type accessed_type(const Instr* access) {
  return access->op == Op::load ? access->type : access->arg(Role::value)->type;
}

Type cell_type(Type accessed) { return accessed.is_cmat() ? accessed : Type(accessed.scalar); }

class Promoter {
 public:
  Promoter(Shader& shader, RunTimeOffsets run_time_offsets)
      : shader_(shader),
        b_(shader),
        run_time_offsets_(run_time_offsets),
        variables_(shader.variables.size()),
        written_(shader) {}

  bool run() {
    for_each(shader_.body(), [&](Instr* instr) { survey(instr); });
    bool found = false;
    for (uint32_t i = 0; i < variables_.size(); ++i) {
      variables_[i].promoted = can_promote(variables_[i], shader_.variables[i]);
      found |= variables_[i].promoted;
    }
    if (!found) return false;
    find_lives(shader_.body());
    for (VariableState& variable : variables_) variable.life = 0;
    rename(shader_.body(), 0);
    return true;
  }

 private:
  struct VariableState {
    bool mentioned = false;
    bool escapes = false;
    bool has_run_time_offset = false;
    bool promoted = false;
    // The one cell type, as long as there is only one.
    Type type;
    bool mixes_types = false;
    // What each byte belongs to: the offset and the size of a cell.
    std::vector<std::pair<uint32_t, uint32_t>> cells;
    // Each `declare` starts a life with cells of its own.
    uint32_t life = 0;
  };

  struct Cell {
    Value value;
    // The region that holds every access and starts with a write, or the function's.
    const Region* home;
    uint32_t depth;
    const Instr* last_threaded = nullptr;
  };

  void survey(const Instr* instr) {
    if (instr->op == Op::declare) variables_[instr->variable()].mentioned = true;
    for (unsigned i = 0; i < instr->arg_count(); ++i) {
      const Instr* base = instr->arg(i);
      if (base->op != Op::variable_base || shader_.variables[base->variable()].space != Space::local)
        continue;
      VariableState& variable = variables_[base->variable()];
      variable.mentioned = true;
      if (i != 0 || (instr->op != Op::load && instr->op != Op::store) ||
          !instr->arg(Role::enable)->equals(1)) {
        variable.escapes = true;
        continue;
      }
      const Type type = cell_type(accessed_type(instr));
      variable.mixes_types |= !variable.type.is_none() && variable.type != type;
      variable.type = type;
      const Instr* offset = instr->arg(Role::offset);
      variable.has_run_time_offset |= !offset->is_constant();
      for (unsigned c = 0; offset->is_constant() && c < cell_count(instr); ++c) {
        variable.cells.emplace_back(offset->bits() + c * type.bytes(), type.bytes());
      }
    }
  }

  static unsigned cell_count(const Instr* access) {
    return accessed_type(access).is_cmat() ? 1 : accessed_type(access).rows;
  }

  bool can_promote(VariableState& variable, const Variable& declared) const {
    if (!variable.mentioned || variable.escapes) return false;
    if (variable.has_run_time_offset) {
      const uint32_t most = variable.type.is_cmat() ? kMaxSelectedMatrices : kMaxSelectedScalars;
      return run_time_offsets_ == RunTimeOffsets::select && !variable.mixes_types &&
             declared.size <= most * variable.type.bytes();
    }
    if (!variable.mixes_types) return true;
    std::ranges::sort(variable.cells);
    auto overlap = [](auto a, auto b) { return a != b && uint64_t{a.first} + a.second > b.first; };
    return std::ranges::adjacent_find(variable.cells, overlap) == variable.cells.end();
  }

  bool is_promoted_access(const Instr* instr) const {
    if (instr->op != Op::load && instr->op != Op::store) return false;
    const Instr* base = instr->arg(Role::base);
    return base->op == Op::variable_base && variables_[base->variable()].promoted;
  }

  // Calls visit(component, cell, offset) for each cell that a component may touch, where `offset` is the
  // access's own offset in that case.
  void for_each_cell(const Instr* access, FunctionRef<void(unsigned, uint32_t, uint32_t)> visit) {
    const uint32_t variable = access->arg(Role::base)->variable();
    const Type type = cell_type(accessed_type(access));
    const uint32_t size = type.bytes();
    const Instr* offset = access->arg(Role::offset);
    const uint64_t first = offset->is_constant() ? offset->bits() : 0;
    const uint64_t end = offset->is_constant() ? first + 1 : shader_.variables[variable].size;
    for (uint64_t start = first; start < end; start += size) {
      if (start + uint64_t{size} * cell_count(access) > shader_.variables[variable].size) break;
      for (unsigned c = 0; c < cell_count(access); ++c) {
        const uint64_t life =
            variables_[variable].life != 0 ? variables_[variable].life + variables_.size() : variable;
        const auto [entry, is_new] =
            cell_index_.try_emplace(life << 32 | (start + uint64_t{c} * size), cells_.size());
        if (is_new) cells_.push_back({b_.undef(type), nullptr, 0});
        visit(c, entry->second, start);
      }
    }
  }

  bool is_open(const Cell& cell) const { return cell.depth < open_.size() && open_[cell.depth] == cell.home; }

  // The first walk: finds how far each cell's value can travel, and the writes inside each construct.
  void find_lives(const Region& region) {
    open_.push_back(&region);
    for (const Instr* instr : region) {
      if (instr->op == Op::declare) {
        variables_[instr->variable()].life = static_cast<uint32_t>(declared_in_.size());
        declared_in_.push_back({nullptr, &region, static_cast<uint32_t>(open_.size() - 1)});
      } else if (is_promoted_access(instr)) {
        for_each_cell(instr, [&](unsigned, uint32_t index, uint32_t) { note_access(instr, index); });
      } else if (instr->is(Trait::construct)) {
        const auto begin = static_cast<uint32_t>(writes_.size());
        for (const Region& inner : instr->regions()) find_lives(inner);
        written_[instr] = {begin, static_cast<uint32_t>(writes_.size())};
      }
    }
    open_.pop_back();
  }

  void note_access(const Instr* access, uint32_t index) {
    Cell& cell = cells_[index];
    const bool is_write = access->op == Op::store;
    if (is_write) writes_.push_back(index);
    if (cell.home == nullptr && is_write && access->arg(Role::offset)->is_constant()) {
      cell.home = open_.back();
      cell.depth = static_cast<uint32_t>(open_.size() - 1);
    } else if (cell.home == nullptr || !is_open(cell)) {
      const Cell& declaration = declared_in_[variables_[access->arg(Role::base)->variable()].life];
      cell.home = is_open(declaration) ? declaration.home : open_.front();
      cell.depth = is_open(declaration) ? declaration.depth : 0;
    }
  }

  // The second walk.
  void rename(Region& region, uint32_t depth) {
    for (Instr* instr : region) {
      if (instr->op == Op::declare) {
        variables_[instr->variable()].life = ++lives_seen_;
        if (variables_[instr->variable()].promoted) instr->remove();
      } else if (is_promoted_access(instr)) {
        b_.stand_in_for(instr);
        instr->op == Op::load ? replace_load(instr) : replace_store(instr);
      } else if (instr->is(Trait::jump)) {
        const auto [begin, end] = written_[instr->target()];
        for (uint32_t i = begin; i < end; ++i) shader_.add_arg(instr, cells_[threaded_[i]].value);
      } else if (instr->is(Trait::construct)) {
        thread_through(instr, depth);
      }
    }
  }

  void thread_through(Instr* construct, uint32_t depth) {
    const auto begin = static_cast<uint32_t>(threaded_.size());
    Values before;
    for (auto [i, end] = written_[construct]; i < end; ++i) {
      Cell& cell = cells_[writes_[i]];
      if (cell.depth > depth || std::exchange(cell.last_threaded, construct) == construct) continue;
      threaded_.push_back(writes_[i]);
      before.push_back(cell.value);
    }
    auto set_cells = [&](FunctionRef<Value(Value)> value_for) {
      for (uint32_t i = 0; i < before.size(); ++i) cells_[threaded_[begin + i]].value = value_for(before[i]);
    };
    // What a callback writes is its own business: it runs an unspecified number of times.
    const bool keeps_writes = !construct->is(Trait::callback) && construct->op != Op::collective;
    // From here on, this is the range of threaded_ that jumps to the construct carry.
    written_[construct] = {begin, keeps_writes ? static_cast<uint32_t>(threaded_.size()) : begin};
    for (Region& inner : construct->regions()) {
      set_cells([&](Value value) {
        if (construct->op != Op::loop) return value;
        shader_.add_arg(construct, value);
        return shader_.add_param(construct, value->type);
      });
      rename(inner, depth + 1);
    }
    set_cells([&](Value value) { return keeps_writes ? shader_.add_result(construct, value->type) : value; });
    threaded_.resize(begin);
  }

  Value as(Type type, Value value) {
    if (value->type == type) return value;
    const bool are_numbers = type.is_scalar() && value->type.is_scalar() && type.bits() == value->type.bits();
    return are_numbers ? b_.bitcast(type.scalar, value) : b_.undef(type);
  }

  void replace_load(Instr* load) {
    const Type type = cell_type(load->type);
    Value offset = load->arg(Role::offset);
    components_.assign(cell_count(load), nullptr);
    for_each_cell(load, [&](unsigned c, uint32_t index, uint32_t start) {
      Value value = as(type, cells_[index].value);
      components_[c] = components_[c] ? b_.select(b_.ieq(offset, start), value, components_[c]) : value;
    });
    for (Value& component : components_) {
      if (component == nullptr) component = type.is_cmat() ? b_.undef(type) : b_.constant(type.scalar, 0);
    }
    load->replace_with(b_.vec(components_));
  }

  void replace_store(Instr* store) {
    Value offset = store->arg(Role::offset);
    Value stored = store->arg(Role::value);
    for_each_cell(store, [&](unsigned c, uint32_t index, uint32_t start) {
      Value& cell = cells_[index].value;
      Value value = as(cell->type, stored->type.is_cmat() ? stored : b_.extract(stored, c));
      cell = offset->is_constant() ? value : b_.select(b_.ieq(offset, start), value, cell);
    });
    store->remove();
  }

  Shader& shader_;
  Builder b_;
  RunTimeOffsets run_time_offsets_;
  std::vector<VariableState> variables_;
  std::vector<Cell> cells_;
  std::unordered_map<uint64_t, uint32_t> cell_index_;
  // The region of each life's `declare`; life 0 has none.
  std::vector<Cell> declared_in_{Cell{}};
  uint32_t lives_seen_ = 0;
  std::vector<const Region*> open_;
  // The cells written, in program order, and each construct's range of them.
  std::vector<uint32_t> writes_;
  ValueMap<std::pair<uint32_t, uint32_t>> written_;
  // The cells of each open construct.
  std::vector<uint32_t> threaded_;
  Values components_;
};

}  // namespace

bool promote_variables(Shader& shader, RunTimeOffsets run_time_offsets) {
  return Promoter(shader, run_time_offsets).run();
}

}  // namespace tessera::opt
