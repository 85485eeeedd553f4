// Fits sources to instruction forms.
#include "compiler/sm90/emitter.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "compiler/sm90/truth_table.h"
#include "tessera/compiler.h"

namespace tessera::sm90 {
namespace {

using SourceArray = std::array<Source, Instruction::kMaxOperands>;

bool is_predicate(backend::File file) { return file == kPredicates || file == kUpredicates; }
bool is_predicate(const Source& source) { return source.is_register() && is_predicate(source.file()); }

Source with_modifiers(Source source, uint16_t modifiers) {
  source.modifiers = modifiers;
  return source;
}

// Zero and the truth values have a register in each file.
bool is_everywhere(const Source& source) {
  return is_zero(source) || (source.kind == Source::Kind::physical && is_predicate(source));
}

constexpr unsigned kImpossible = 1000;

unsigned cost_of(const Source& source, const Slot& slot) {
  if (slot.kind == Kind::barrier || slot.accepts(physical(source))) return 0;
  const backend::File file = file_of(slot.kind);
  if (file == backend::kNoFile || (slot.style == Style::address && source.width != *slot.sizes))
    return kImpossible;
  if (is_everywhere(source)) return 0;
  if (file == kGprs || file == kPredicates) return 2 * source.width;
  // Loading a constant into a uniform register costs no more than into a general one, but they are fewer.
  return is_per_warp(source) ? 16 : 64;
}

struct Fit {
  const Form* form = nullptr;
  unsigned cost = UINT32_MAX;
};

Fit best_form(const OpcodeInfo& row, std::span<const Source> sources) {
  Fit best;
  for (const Form& form : row.forms) {
    unsigned cost = 0;
    for (size_t i = 0; i < sources.size(); ++i) cost += cost_of(sources[i], form.slots[row.result_count + i]);
    if (cost < best.cost) best = {&form, cost};
    if (cost == 0) break;
  }
  return best;
}

uint64_t key_of(const Source& source, backend::File file) {
  const uint32_t identity = source.is_value() ? source.value.index() : static_cast<uint32_t>(source.bits);
  return uint64_t{identity} << 32 | 1U << 31 | source.width << 16 | static_cast<unsigned>(source.kind) << 8 |
         file;
}

}  // namespace

Source word_of(const Source& tuple, unsigned index) {
  if (tuple.is_value()) return tuple.values()[index];
  if (is_constant(tuple)) return Source::constant(tuple.bits + 4 * index);
  // A wide immediate is the upper half of its value.
  return index + 1 == tuple.width ? immediate(static_cast<uint32_t>(tuple.bits)) : immediate(0);
}

bool is_per_warp(const Source& source) { return !is_in(source, kGprs) && !is_in(source, kPredicates); }

Emitter::Emitter(backend::Function& function, bool uniform_datapath)
    : builder(function), uniform_datapath_(uniform_datapath) {}

backend::Instruction& Emitter::place(Opcode opcode, std::span<const Source> sources, Modifiers modifiers) {
  const OpcodeInfo& row = info(opcode);
  assert(row.result_count + sources.size() == row.operand_count());
  const Fit fit = best_form(row, sources);
  assert(fit.cost < kImpossible);
  SourceArray operands;
  for (size_t i = 0; i < row.operand_count(); ++i) {
    const Slot& slot = fit.form->slots[i];
    const backend::File file = file_of(slot.kind);
    if (i < row.result_count) {
      operands[i] = builder.function.new_tuple(file, slot.size(modifiers));
    } else {
      const Source& source = sources[i - row.result_count];
      operands[i] = file == backend::kNoFile ? source : to_file(source, file);
    }
  }
  for (unsigned i = row.result_count; row.unit == Unit::fp64 && i < row.operand_count(); ++i) {
    for (unsigned first = row.result_count; first < i && operands[i].values().size() > 1; ++first) {
      if (std::ranges::equal(operands[first].values(), operands[i].values()))
        operands[i] = same_as(first - row.result_count, operands[i].modifiers);
    }
  }
  const std::span<const Source> all(operands.data(), row.operand_count());
  return builder.emit(machine_opcode(opcode), all.first(row.result_count), all.subspan(row.result_count),
                      modifiers.raw());
}

backend::Instruction& Emitter::emit(Opcode opcode, Sources sources, Modifiers modifiers) {
  const bool may_write = uniform_datapath_ && (at_entry_ || !builder.block()->divergent);
  const bool is_uniform = may_write && opcode != Opcode::s2r && std::ranges::all_of(sources, is_per_warp);
  return place(is_uniform ? info(opcode).uniform_twin : opcode, sources, modifiers);
}

Source Emitter::commuted(Opcode opcode, Sources sources, Modifiers modifiers) {
  SourceArray swapped;
  std::ranges::copy(sources, swapped.begin());
  if (should_exchange(swapped[0], swapped[1])) std::swap(swapped[0], swapped[1]);
  return op(opcode, std::span(swapped.data(), sources.size()), modifiers);
}

backend::Instruction& Emitter::emit_if(const Source& enable, Opcode opcode, Sources sources,
                                       Modifiers modifiers) {
  if (is_truth(enable, true)) return place(opcode, sources, modifiers);
  const OpcodeInfo& row = info(opcode);
  const Source guard = to_file(enable, row.is_uniform ? kUpredicates : kPredicates);
  Source otherwise;
  if (row.result_count > 0) {
    const Slot& slot = row.forms[0].slots[0];
    const Source zero = is_predicate(file_of(slot.kind)) ? truth(false) : immediate(0);
    otherwise = tuple(std::vector(slot.size(modifiers), zero), file_of(slot.kind));
  }
  backend::Instruction& instruction = place(opcode, sources, modifiers);
  builder.guard(instruction, guard, {otherwise});
  return instruction;
}

// Only LOP3's second source can be anything but a general register, and only PLOP3's third can be uniform.
backend::Instruction& Emitter::emit_logic(Opcode opcode, uint8_t table, Sources inputs) {
  const bool on_predicates = opcode == Opcode::plop3;
  const Source unused = on_predicates ? truth(true) : immediate(0);
  std::array<Source, 4> sources{unused, unused, unused};
  std::ranges::copy(inputs, sources.begin());
  auto need = [](const Source& source) {
    return is_everywhere(source) || !is_per_warp(source) ? 0 : is_immediate(source) ? 2 : 1;
  };
  const unsigned flexible = on_predicates ? 2 : 1;
  unsigned neediest = flexible;
  for (unsigned i = 0; i < 3; ++i) {
    if (need(sources[i]) > need(sources[neediest])) neediest = i;
  }
  std::array<uint8_t, 3> moved{kFirst, kSecond, kThird};
  std::swap(sources[flexible], sources[neediest]);
  std::swap(moved[flexible], moved[neediest]);
  sources[3] = immediate(compose(table, moved[0], moved[1], moved[2]));
  return emit(opcode, sources);
}

Source Emitter::logic(uint8_t table, Sources inputs) {
  return emit_logic(is_predicate(inputs[0]) ? Opcode::plop3 : Opcode::lop3, table, inputs).result();
}

Source Emitter::logic_test(uint8_t table, Sources inputs) {
  return emit_logic(Opcode::lop3_test, table, inputs).result();
}

Source Emitter::move(const Source& source, backend::File file) {
  if ((file == kUgprs || file == kUpredicates) && builder.block()->divergent && !at_entry_) {
    throw CompileError("an operation that needs uniform operands stands in divergent control flow");
  }
  const Source yes = truth(true);
  switch (file) {
    case kGprs: return place(Opcode::mov, {{source}}, {}).result();
    case kPredicates: return place(Opcode::plop3, {{yes, yes, source, immediate(kThird)}}, {}).result();
    case kUpredicates:
      if (is_in(source, kPredicates)) return place(Opcode::uvote, {{source}}, Vote::any).result();
      return place(Opcode::uplop3, {{yes, yes, source, immediate(kThird)}}, {}).result();
    default:
      if (!is_constant(source))
        return place(is_in(source, kGprs) ? Opcode::r2ur : Opcode::umov, {{source}}, {}).result();
      return place(Opcode::uldc, {{source}}, source.width == 2 ? Access::b64 : Access::b32).result();
  }
}

Source Emitter::divert(std::vector<backend::Instruction*>& to, size_t position, FunctionRef<Source()> make) {
  std::vector<backend::Instruction*>& current = builder.block()->instructions;
  const auto start = static_cast<ptrdiff_t>(current.size());
  const Source result = make();
  to.insert(to.begin() + static_cast<ptrdiff_t>(position), current.begin() + start, current.end());
  current.erase(current.begin() + start, current.end());
  return result;
}

Source Emitter::once_in(uint32_t scope, uint64_t key, FunctionRef<Source()> make) {
  const auto known = moves_.find(key);
  if (known != moves_.end() && is_open_[known->second.scope]) return known->second.result;
  return (moves_[key] = {make(), scope}).result;
}

Source Emitter::once(uint64_t key, FunctionRef<Source()> make) { return once_in(scopes_.back(), key, make); }

Source Emitter::at_entry(uint64_t key, FunctionRef<Source()> make) {
  return once_in(0, key, [&] {
    const bool nested = std::exchange(at_entry_, true);
    const Source result = nested ? make() : divert(prologue_, prologue_.size(), make);
    at_entry_ = nested;
    return result;
  });
}

Source Emitter::shared_move(const Source& source, backend::File file) {
  const uint64_t key = key_of(source, file);
  auto make = [&] { return move(source, file); };
  if (is_constant(source) && file == kUgprs) return at_entry(key, make);
  if (at_entry_) return make();
  // Predicates are too few to keep through a loop.
  if (loops_.empty() || is_predicate(file) ||
      (source.is_value() && source.value.index() >= loops_.back().first_value)) {
    return once(key, make);
  }
  std::vector<backend::Instruction*>& preheader = loops_.back().preheader->instructions;
  return once_in(loops_.back().scope, key, [&] { return divert(preheader, preheader.size() - 1, make); });
}

Source Emitter::to_file(const Source& source, backend::File file) {
  if (source.is_register() && source.file() == file) return source;
  if (is_everywhere(source)) {
    return Source::physical(file, file == kGprs ? kRZ : file == kUgprs ? kURZ : kPT, source.modifiers);
  }
  if (source.width == 1 || (is_constant(source) && file == kUgprs)) {
    return with_modifiers(shared_move(with_modifiers(source, 0), file), source.modifiers);
  }
  std::vector<Source> words;
  for (unsigned i = 0; i < source.width; ++i) words.push_back(word_of(source, i));
  return with_modifiers(tuple(words, file), source.modifiers);
}

backend::Value Emitter::to_value(const Source& source, backend::File file) {
  if (source.kind == Source::Kind::none) return {};
  if (is_in(source, file) && source.modifiers == 0) return source.value;
  // A move of its own can go straight to the register that needs it.
  return move(source, file).value;
}

Source Emitter::tuple(Sources words, backend::File file) {
  std::array<backend::Value, backend::kMaxRegisters> values;
  for (size_t i = 0; i < words.size(); ++i) values[i] = to_value(words[i], file);
  return builder.function.tuple(std::span(values).first(words.size()));
}

Source Emitter::pair(const Source& low, const Source& high) {
  const bool adjacent =
      is_constant(low) && is_constant(high) && low.bits % 8 == 0 && high.bits == low.bits + 4;
  if (adjacent || (is_zero(low) && is_zero(high))) {
    Source both = low;
    both.width = 2;
    return both;
  }
  const bool is_uniform = (is_in(low, kUgprs) && is_in(high, kUgprs)) ||
                          (can_be_uniform() && is_per_warp(low) && is_per_warp(high));
  return tuple({low, high}, is_uniform ? kUgprs : kGprs);
}

void Emitter::open_scope() {
  scopes_.push_back(static_cast<uint32_t>(is_open_.size()));
  is_open_.push_back(true);
}

void Emitter::close_scope() {
  is_open_[scopes_.back()] = false;
  scopes_.pop_back();
}

void Emitter::open_loop(backend::Block* preheader) {
  loops_.push_back({preheader, scopes_.back(), builder.function.value_count()});
}

void Emitter::finish() {
  std::vector<backend::Instruction*>& entry = builder.function.blocks.front()->instructions;
  entry.insert(entry.begin(), prologue_.begin(), prologue_.end());
}

}  // namespace tessera::sm90
