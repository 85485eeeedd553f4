// Values, control flow, ALU ops and system values.
#include "compiler/interp/machine.h"

#include <chrono>
#include <numeric>
#include <utility>

#include "compiler/ir/evaluate.h"
#include "tessera/compiler.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::interp {

using ir::Instr;
using ir::Op;

namespace {

Lanes first_lanes(uint32_t count) {
  Lanes lanes(count);
  std::iota(lanes.begin(), lanes.end(), 0);
  return lanes;
}

Lanes take_sorted(Lanes& lanes) {
  std::ranges::sort(lanes);
  return std::exchange(lanes, {});
}

}  // namespace

uint64_t combine(Op op, Scalar type, uint64_t a, uint64_t b) {
  const uint64_t operands[] = {a, b};
  return ir::evaluate(op, type, type, operands);
}

Machine::Machine(const ir::Shader& program, const Environment& surroundings)
    : shader(program),
      environment(surroundings),
      lane_count_(std::max(program.invocations(), surroundings.native_lanes)),
      slots_(program.value_count()),
      yielded_(lane_count_) {
  place_variables();
}

void Machine::place_variables() {
  size_t shared_size = 0;
  for (const ir::Variable& variable : shader.variables) {
    if (variable.alias_group != 0) shared_size = std::max<size_t>(shared_size, variable.size);
  }
  // Alias groups stand first, each with room for the largest member of any.
  const size_t group_size = align_up(shared_size, 16);
  uint32_t groups = 0;
  for (const ir::Variable& variable : shader.variables) groups = std::max(groups, variable.alias_group);
  shared_size = groups * group_size;
  for (const ir::Variable& variable : shader.variables) {
    if (variable.alias_group != 0) {
      variable_offsets_.push_back((variable.alias_group - 1) * group_size);
      continue;
    }
    size_t& end = variable.space == ir::Space::shared ? shared_size : local_size_;
    variable_offsets_.push_back(align_up(end, variable.align));
    end = size_t{variable_offsets_.back()} + variable.size;
  }
  shared_.resize(std::max<size_t>(shared_size, shader.shared_size));
  local_size_ = align_up(std::max<size_t>(local_size_, shader.local_size), 16);
  // The native lanes' local memory follows the invocations'.
  local_.resize(local_size_ * (shader.invocations() + environment.native_lanes));
}

void Machine::run_workgroup(std::array<uint32_t, 3> id) {
  workgroup_id_ = id;
  run_construct(shader.entry(), first_lanes(shader.invocations()));
}

void Machine::allocate(const Instr* value, Slot& slot) {
  const ir::Type type = value->type;
  if (type.is_cmat()) slot.layout = environment.layouts(type, shader.invocations(type.scope));
  slot.count = type.is_cmat() ? slot.layout.length() : type.components();
  if (value->is_constant() || value->is_undef()) {
    slot.data.assign(slot.count, value->is_constant() ? value->bits() : 0);
    return;
  }
  slot.data.resize(size_t{slot.count} * lane_count_);
  slot.is_collective = collective_ != nullptr && value->is_inside(collective_);
}

View Machine::operator[](const Instr* value) {
  Slot& slot = slots_[value->id];
  if (slot.count == 0) allocate(value, slot);
  uint64_t* data = slot.data.data();
  if (value->op <= Op::undef) return {data, 0, slot.count};
  if (collective_ != nullptr && !slot.is_collective)
    return {data + size_t{leader_} * slot.count, 0, slot.count};
  return {data, slot.count, slot.count};
}

const cmat::Layout& Machine::layout(const Instr* matrix) {
  (*this)[matrix];
  return slots_[matrix->id].layout;
}

void Machine::for_each_group(ir::Scope scope, LaneSpan lanes, FunctionRef<void(LaneSpan)> visit) const {
  const uint32_t size = scope == ir::Scope::workgroup ? lane_count_ : subgroup_size();
  while (!lanes.empty()) {
    const size_t members = std::ranges::lower_bound(lanes, (lanes[0] / size + 1) * size) - lanes.begin();
    visit(lanes.first(members));
    lanes = lanes.subspan(members);
  }
}

std::byte* Machine::memory(ir::Space space, uint32_t lane, uint64_t address, uint64_t size) {
  std::span<std::byte> bytes;
  switch (space) {
    case ir::Space::global: return reinterpret_cast<std::byte*>(address);
    case ir::Space::shared: bytes = shared_; break;
    case ir::Space::local:
      if (collective_ != nullptr) lane += shader.invocations();
      bytes = std::span(local_).subspan(lane * local_size_, local_size_);
      break;
    case ir::Space::argument:
      bytes = {const_cast<std::byte*>(environment.arguments.data()), environment.arguments.size()};
      break;
  }
  return address <= bytes.size() && size <= bytes.size() - address ? bytes.data() + address : nullptr;
}

std::byte* Machine::access(const Instr* instr, uint32_t lane, uint32_t displacement, uint32_t size) {
  const ir::Address address = instr->address();
  const uint64_t offset = static_cast<uint32_t>((*this)[address.offset](lane) + displacement);
  if ((*this)[address.enable](lane) == 0 || offset + size > (*this)[address.limit](lane)) return nullptr;
  return memory(instr->space(), lane, (*this)[address.base](lane) + offset, size);
}

// All sources are read first: a loop may pass its parameters to each other.
void Machine::assign(ir::ValueSpan to, ir::ValueSpan from, LaneSpan lanes) {
  in_transit_.clear();
  for (const Instr* value : from) {
    const View source = (*this)[value];
    for (uint32_t lane : lanes)
      in_transit_.insert(in_transit_.end(), &source(lane), &source(lane) + source.count);
  }
  const uint64_t* next = in_transit_.data();
  for (const Instr* value : to) {
    const View target = (*this)[value];
    for (uint32_t lane : lanes)
      std::copy_n(std::exchange(next, next + target.count), target.count, &target(lane));
  }
}

void Machine::run_region(const ir::Region& region, Lanes lanes) {
  for (const Instr* instr = region.first; !lanes.empty(); instr = instr->next) {
    if (instr->is(ir::Trait::jump)) return jump(instr, lanes);
    if (instr->is(ir::Trait::construct) && !instr->is(ir::Trait::callback)) {
      lanes = run_construct(instr, lanes);
    } else {
      execute(instr, lanes);
    }
  }
}

void Machine::jump(const Instr* instr, const Lanes& lanes) {
  const Instr* target = instr->target();
  if (target->is(ir::Trait::callback)) {
    const View value = (*this)[instr->arg(0)];
    for (uint32_t lane : lanes) yielded_[lane] = value(lane);
    return;
  }
  const bool continues = instr->op == Op::continue_;
  assign(continues ? target->params() : target->results(), instr->args(), lanes);
  Lanes& waiting = continues ? slots_[target->id].continued : slots_[target->id].broken;
  waiting.insert(waiting.end(), lanes.begin(), lanes.end());
}

// Returns the lanes that go on after it.
Lanes Machine::run_construct(const Instr* instr, const Lanes& lanes) {
  Slot& slot = slots_[instr->id];
  switch (instr->op) {
    case Op::if_: {
      const View condition = (*this)[instr->arg(0)];
      Lanes arms[2];
      for (uint32_t lane : lanes) arms[condition(lane) != 0 ? 0 : 1].push_back(lane);
      for (unsigned arm : {0, 1}) run_region(instr->region(arm), std::move(arms[arm]));
      break;
    }
    case Op::loop:
      assign(instr->params(), instr->args(), lanes);
      run_region(instr->region(), lanes);
      while (!slot.continued.empty()) run_region(instr->region(), take_sorted(slot.continued));
      break;
    case Op::call: {
      const Instr* callee = shader.functions[instr->index()];
      assign(callee->params(), instr->args(), lanes);
      Lanes returned = run_construct(callee, lanes);
      assign(instr->results(), callee->results(), returned);
      return returned;
    }
    case Op::collective: run_collective(instr, lanes); return lanes;
    default: run_region(instr->region(), lanes);
  }
  return take_sorted(slot.broken);
}

void Machine::run_collective(const Instr* instr, const Lanes& lanes) {
  for_each_group(instr->scope(), lanes, [&](LaneSpan group) {
    leader_ = group[0];
    for (uint32_t lane = 0; lane < environment.native_lanes; ++lane) {
      std::copy_n(local_.begin() + leader_ * local_size_, local_size_,
                  local_.begin() + (shader.invocations() + lane) * local_size_);
    }
    collective_ = instr;
    run_region(instr->region(), first_lanes(environment.native_lanes));
    collective_ = nullptr;
    slots_[instr->id].broken.clear();
  });
}

View Machine::call_back(const Instr* instr, LaneSpan lanes) {
  run_region(instr->region(), {lanes.begin(), lanes.end()});
  return {yielded_.data(), 1, 1};
}

void Machine::execute(const Instr* instr, LaneSpan lanes) {
  if (instr->is(ir::Trait::alu)) return run_alu(instr, lanes);
  if (run_core_op(instr, lanes)) return;
  for (auto family :
       {run_memory_op, run_subgroup_op, run_matrix_op, run_cooperative_op, run_tensor_op, run_simd_op}) {
    if (family(*this, instr, lanes)) return;
  }
  throw CompileError(concat("the interpreter cannot run ", ir::info(instr->op).name, " until it is lowered"));
}

void Machine::run_alu(const Instr* instr, LaneSpan lanes) {
  constexpr unsigned kMaxOperands = 4;
  View args[kMaxOperands];
  const unsigned count = instr->arg_count();
  for (unsigned i = 0; i < count; ++i) args[i] = (*this)[instr->arg(i)];
  const View result = (*this)[instr];
  const Scalar source = instr->source_type().scalar;
  for (uint32_t component = 0; component < result.count; ++component) {
    for (uint32_t lane : lanes) {
      uint64_t operands[kMaxOperands];
      // The remainder broadcasts a scalar to all components, and a vector to all columns.
      for (unsigned i = 0; i < count; ++i) operands[i] = args[i](lane, component % args[i].count);
      result(lane, component) = ir::evaluate(instr->op, instr->type.scalar, source, operands);
    }
  }
}

bool Machine::run_core_op(const Instr* instr, LaneSpan lanes) {
  switch (instr->op) {
    case Op::vec:
    case Op::matrix: {
      const View result = (*this)[instr];
      for (uint32_t next = 0; next < result.count;) {  // goes round again for a matrix of one scalar
        for (const Instr* arg : instr->args()) {
          const View part = (*this)[arg];
          for (uint32_t lane : lanes) std::copy_n(&part(lane), part.count, &result(lane, next));
          next += part.count;
        }
      }
      return true;
    }
    case Op::extract: {
      const View result = (*this)[instr], whole = (*this)[instr->arg(0)];
      for (uint32_t lane : lanes)
        std::copy_n(&whole(lane, instr->index() * result.count), result.count, &result(lane));
      return true;
    }
    case Op::pack_word:
    case Op::unpack_word: {
      const View result = (*this)[instr], source = (*this)[instr->arg(0)];
      for (uint32_t lane : lanes) {
        uint64_t word = 0;
        for (uint32_t i = 0; i < source.count; ++i) word |= source(lane, i) << 32 / source.count * i;
        for (uint32_t i = 0; i < result.count; ++i)
          result(lane, i) = word >> 32 / result.count * i & low_mask(32 / result.count);
      }
      return true;
    }
    default:
      for (uint32_t lane : lanes) {
        uint64_t value = 0;
        if (!system_value(instr, lane, value)) return false;
        (*this)[instr](lane) = value;
      }
      return true;
  }
}

bool Machine::system_value(const Instr* instr, uint32_t lane, uint64_t& value) const {
  const uint32_t invocation = collective_ != nullptr ? leader_ : lane;
  switch (instr->op) {
    case Op::workgroup_id: value = workgroup_id_[instr->axis()]; break;
    case Op::workgroup_count: value = environment.workgroup_count[instr->axis()]; break;
    case Op::local_invocation_index: value = invocation; break;
    case Op::subgroup_invocation: value = lane % subgroup_size(); break;
    case Op::subgroup_id: value = invocation / shader.subgroup_size; break;
    case Op::subgroup_count: value = divide_up(shader.invocations(), shader.subgroup_size); break;
    case Op::processor_info:
      value = instr->processor_value() == ir::ProcessorValue::sm_count ||
              instr->processor_value() == ir::ProcessorValue::warps_per_sm;
      break;
    case Op::clock: value = std::chrono::steady_clock::now().time_since_epoch().count(); break;
    case Op::variable_base: value = variable_offsets_[instr->variable()]; break;
    case Op::push_constant_base: value = 0; break;
    case Op::constant_base:
      value = reinterpret_cast<uint64_t>(shader.constant_data.data()) + instr->byte_offset();
      break;
    default: return false;
  }
  return true;
}

void run(const ir::Shader& shader, const Environment& environment, std::array<uint32_t, 3> first,
         uint32_t count) {
  Machine machine(shader, environment);
  for (uint32_t i = 0; i < count; ++i) machine.run_workgroup({first[0] + i, first[1], first[2]});
}

void run(const ir::Shader& shader, const Environment& environment) {
  const std::array<uint32_t, 3> count = environment.workgroup_count;
  for (uint32_t z = 0; z < count[2]; ++z) {
    for (uint32_t y = 0; y < count[1]; ++y) run(shader, environment, {0, y, z}, count[0]);
  }
}

}  // namespace tessera::interp
