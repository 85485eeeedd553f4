// Spaces out instructions of fixed latency by their stall counts, and sets the yield and reuse hints.
#include <algorithm>

#include "compiler/sm90/latency.h"
#include "compiler/sm90/program.h"

namespace tessera::sm90 {
namespace {

// The latest accesses of each register along the layout.
class History {
 public:
  // The first cycle at which the instruction may issue.
  int earliest(const Instruction& instruction) const {
    const Timing timing(instruction.opcode, instruction.modifiers);
    int time = 0;
    auto after = [&](const Access& access, const auto& distance) {
      if (access.time + int{kMaxLatency} > now_)
        time = std::max(time, access.time + int(distance(access.timing)));
    };
    for_each_register(instruction.sources(), [&](unsigned r, Kind kind) {
      after(writes_[r], [&](Timing writer) { return read_after_write(kind, writer, timing); });
    });
    for_each_register({&instruction.guard, 1}, [&](unsigned r, Kind kind) {
      after(writes_[r], [&](Timing writer) { return guard_after_write(kind, writer); });
    });
    for_each_register(instruction.results(), [&](unsigned r, Kind kind) {
      after(writes_[r], [&](Timing first) { return write_after_write(kind, first, timing); });
      for (const Access& read : reads_[r]) {
        after(read, [&](Timing reader) { return write_after_read(kind, reader, timing); });
      }
    });
    if (instruction.opcode == Opcode::warpgroup_arrive) time = gprs_written_;
    const int scoreboard =
        instruction.control.wait != 0 || instruction.opcode == Opcode::depbar ? counted_ : kLongAgo;
    return std::max(time, scoreboard + int{kScoreboardLatency});
  }

  // The first cycle at which anything at all may issue.
  int settled() const { return settled_; }

  void issue(const Instruction& instruction, int time) {
    const Timing timing(instruction.opcode, instruction.modifiers);
    now_ = time;
    for_each_register(instruction.sources(), [&](unsigned r, Kind) {
      reads_[r][timing.deep || timing.unit == Unit::uniform] = {time, timing};
    });
    for_each_register(instruction.results(), [&](unsigned r, Kind kind) {
      writes_[r] = {time, timing};
      if (kind == Kind::gpr)
        gprs_written_ = std::max(gprs_written_,
                                 time + int(read_after_write(kind, timing, {Opcode::warpgroup_arrive, {}})));
      settled_ = std::max(settled_, time + int(longest_after_write(kind, timing)));
    });
    const Control& control = instruction.control;
    if (std::min(control.write_scoreboard, control.read_scoreboard) != Control::kNoScoreboard)
      counted_ = time;
  }

 private:
  static constexpr int kLongAgo = -int{kMaxLatency};
  struct Access {
    int time = kLongAgo;
    Timing timing;
  };

  std::array<Access, kRegisterCount> writes_;
  // The latest of the readers that are quick, and of those that hold a register longer.
  std::array<std::array<Access, 2>, kRegisterCount> reads_;
  int now_ = 0;
  int counted_ = kLongAgo;
  int settled_ = 0;
  // WARPGROUP.ARRIVE hands registers to the tensor cores without naming them.
  int gprs_written_ = 0;
};

// The first cycle at which a branch may arrive at `target`. The stall counts there may be unknown yet, so
// this counts the least that they can be, and gives up at the next branch.
int earliest_arrival(const Program& program, const History& history, uint32_t target, int now) {
  int arrival = now;
  for (int distance = 0; arrival + distance < history.settled(); ++target) {
    const Instruction& instruction = program[target];
    if (is_branch(instruction)) return history.settled() - distance;
    arrival = std::max(arrival, history.earliest(instruction) - distance);
    if (!falls_through(instruction)) break;
    distance += info(instruction.opcode).min_stall;
  }
  return arrival;
}

std::vector<uint8_t> find_stalls(Program& program, bool serialize) {
  std::vector<uint8_t> stalls(program.size());
  History history;
  int time = 0;
  for (uint32_t i = 0; i < program.size(); ++i) {
    Instruction& instruction = program[i];
    history.issue(instruction, time);
    int next = time + info(instruction.opcode).min_stall;
    if (serialize) next = std::max(time + Control::kMaxStall, history.settled());
    if (falls_through(instruction)) next = std::max(next, history.earliest(program[i + 1]));
    if (is_branch(instruction))
      next = earliest_arrival(program, history, target_of(instruction)->value, next);
    stalls[i] = static_cast<uint8_t>(next - time);
    time = next;
  }
  // A NOP after a branch would be skipped, so the excess goes before it.
  for (uint32_t i = 1; i < program.size(); ++i) {
    if (!is_branch(program[i]) || stalls[i] <= Control::kMaxStall) continue;
    stalls[i - 1] += stalls[i] - Control::kMaxStall;
    stalls[i] = Control::kMaxStall;
  }
  return stalls;
}

void apply_stalls(Program& program, const std::vector<uint8_t>& stalls) {
  Program padded;
  padded.reserve(program.size() + program.size() / 16);
  std::vector<uint32_t> moved_to(program.size());
  for (size_t i = 0; i < program.size(); ++i) {
    moved_to[i] = static_cast<uint32_t>(padded.size());
    padded.push_back(program[i]);
    unsigned stall = stalls[i];
    for (; stall > Control::kMaxStall; stall -= Control::kMaxStall) {
      padded.back().control.stall = Control::kMaxStall;
      padded.push_back({.opcode = Opcode::nop});
    }
    padded.back().control.stall = static_cast<uint8_t>(stall);
  }
  for (Instruction& instruction : padded) {
    if (Operand* target = target_of(instruction)) target->value = moved_to[target->value];
  }
  program = std::move(padded);
}

// The general register, if any, that each of the three source ports fetches. Only forms whose ports are
// known are covered.
std::array<Operand, 3> ports(const Instruction& instruction) {
  const std::span<const Operand> sources = instruction.sources();
  std::array<Operand, 3> fetched;
  switch (instruction.opcode) {
    case Opcode::fadd: fetched = {sources[0], {}, sources[1]}; break;
    case Opcode::fmul:
    case Opcode::hmma:
    case Opcode::imma: fetched = {sources[0], sources[1], {}}; break;
    case Opcode::ffma:
    case Opcode::hfma2:
    case Opcode::imad:
    case Opcode::idp4a:
    case Opcode::iadd3:
    case Opcode::lop3:
      if (sources[2].kind == Kind::gpr) fetched = {sources[0], sources[1], sources[2]};
      break;
    default: break;
  }
  for (Operand& source : fetched) {
    const bool is_fetched = source.kind == Kind::gpr && source.is_allocated() && !instruction.is_guarded();
    source = is_fetched ? Operand::of(Kind::gpr, source.value, source.size) : Operand();
  }
  return fetched;
}

// A port can keep its value for the next instruction, which then needs no register bank for it.
uint8_t reusable_ports(const Instruction& first, const Instruction& second) {
  const bool are_alike =
      first.opcode == second.opcode || (is_f32_arithmetic(first.opcode) && is_f32_arithmetic(second.opcode));
  if (!are_alike || second.control.wait != 0) return 0;
  const std::array<Operand, 3> fetched = ports(first), wanted = ports(second);
  const Operand& result = first.operands[0];
  uint8_t reuse = 0;
  for (unsigned port = 0; port < fetched.size(); ++port) {
    const Operand& source = fetched[port];
    const bool overwritten =
        source.value < result.value + result.size && result.value < source.value + source.size;
    if (source.kind == Kind::gpr && source == wanted[port] && !overwritten) reuse |= 1 << port;
  }
  return reuse;
}

// As ptxas does, stay with this warp across short stalls and where an operand is kept.
void set_hints(Program& program, bool serialize) {
  constexpr uint8_t kShortStall = 2, kLongestStay = 11;
  for (size_t i = 0; i + 1 < program.size(); ++i) {
    Control& control = program[i].control;
    if (!serialize && control.stall <= kLongestStay)
      control.reuse = reusable_ports(program[i], program[i + 1]);
    control.yield = control.stall > kShortStall && control.reuse == 0;
  }
}

}  // namespace

void assign_stalls(Program& program, bool serialize) {
  apply_stalls(program, find_stalls(program, serialize));
  set_hints(program, serialize);
}

}  // namespace tessera::sm90
