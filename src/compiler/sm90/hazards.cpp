// Follows each instruction along every path for as long as it is unfinished. It starts from the encoded
// words, and shares only the table of latencies with the passes that set the control bits.
#include "compiler/sm90/hazards.h"

#include <algorithm>
#include <vector>

#include "compiler/sm90/latency.h"
#include "tessera/compiler.h"
#include "util/function_ref.h"
#include "util/text.h"

namespace tessera::sm90 {
namespace {

// WARPGROUP.DEPBAR cannot leave more groups than this unfinished.
constexpr unsigned kMaxGroups = 7;

struct Step {
  Instruction instruction;
  Timing timing;
  std::vector<Operand> written;
  std::vector<Operand> read;  // With the guard.
  std::vector<uint32_t> next;
};

bool overlap(const Operand& a, const Operand& b) {
  return a.kind == b.kind && a.value < b.value + b.size && b.value < a.value + a.size;
}

bool overlap(const std::vector<Operand>& some, const std::vector<Operand>& others) {
  for (const Operand& a : some) {
    for (const Operand& b : others) {
      if (overlap(a, b)) return true;
    }
  }
  return false;
}

std::vector<Operand> registers_in(std::span<const Operand> operands, Kind only = Kind::none) {
  std::vector<Operand> registers;
  for (const Operand& operand : operands) {
    if (operand.is_allocated() && (only == Kind::none || operand.kind == only)) registers.push_back(operand);
  }
  return registers;
}

bool is_group_multiply(const Step& step) {
  return step.timing.unit == Unit::group_mma && !step.written.empty();
}

Step describe(const Instruction& instruction, uint32_t index) {
  Step step{instruction,
            {instruction.opcode, instruction.modifiers},
            registers_in(instruction.results()),
            registers_in(instruction.sources())};
  if (instruction.guard.is_allocated()) step.read.push_back(instruction.guard);
  const bool leaves = instruction.opcode == Opcode::bra || instruction.opcode == Opcode::exit;
  if (!leaves || instruction.is_guarded()) step.next.push_back(index + 1);
  if (instruction.opcode == Opcode::bra || instruction.opcode == Opcode::bra_uniform) {
    const auto distance = static_cast<int32_t>(instruction.sources().back().value);
    step.next.push_back(index + 1 + distance / int32_t{kInstructionBytes});
  }
  return step;
}

class Verifier {
 public:
  explicit Verifier(std::span<const Word> code) : seen_(code.size()) {
    for (const Word word : code) {
      const std::optional<Instruction> instruction = decode(word);
      if (!instruction) throw CompileError(concat("SM90 instruction ", steps_.size(), " does not decode"));
      steps_.push_back(describe(*instruction, static_cast<uint32_t>(steps_.size())));
    }
  }

  void run() {
    for (first_ = 0; first_ < steps_.size(); ++first_) {
      const Step& step = steps_[first_];
      const OpcodeInfo& row = info(step.instruction.opcode);
      // The branch that pads the end of the code never runs.
      if (step.next != std::vector{first_}) {
        require(step.instruction.control.stall >= row.min_stall, first_, "too short a stall");
      }
      check_distances(step);
      if (row.uses_scoreboards()) check_scoreboards(step, row.is_uniform ? Kind::ugpr : Kind::gpr);
      if (is_group_multiply(step)) check_group(step);
    }
    check_arrivals();
  }

 private:
  void require(bool condition, uint32_t second, std::string_view problem) const {
    if (condition) return;
    auto show = [&](uint32_t index) {
      return concat("instruction ", index, " (",
                    to_string(steps_[index].instruction, index * kInstructionBytes), ')');
    };
    throw CompileError(concat("SM90 hazard: ", problem, " from ", show(first_), " to ", show(second)));
  }

  // Visits what can follow the first instruction, carrying a count that only makes things safer as it grows.
  // `visit` updates the count, and returns whether to go on.
  void follow(unsigned start, FunctionRef<bool(uint32_t index, unsigned& count)> visit) {
    ++walk_;
    for (const uint32_t next : steps_[first_].next) pending_.emplace_back(next, start);
    while (!pending_.empty()) {
      auto [index, count] = pending_.back();
      pending_.pop_back();
      if (index >= steps_.size() || (seen_[index].first == walk_ && seen_[index].second <= count)) continue;
      seen_[index] = {walk_, count};
      if (!visit(index, count)) continue;
      for (const uint32_t next : steps_[index].next) pending_.emplace_back(next, count);
    }
  }

  static unsigned needed_distance(const Step& first, const Step& second) {
    unsigned needed = 0;
    for (const Operand& result : first.written) {
      auto need = [&](const Operand& other, unsigned distance) {
        if (overlap(result, other)) needed = std::max(needed, distance);
      };
      for (const Operand& source : second.instruction.sources()) {
        need(source, read_after_write(result.kind, first.timing, second.timing));
      }
      need(second.instruction.guard, guard_after_write(result.kind, first.timing));
      for (const Operand& other : second.written)
        need(other, write_after_write(result.kind, first.timing, second.timing));
    }
    for (const Operand& source : first.instruction.sources()) {
      for (const Operand& result : second.written) {
        if (overlap(source, result))
          needed = std::max(needed, write_after_read(source.kind, first.timing, second.timing));
      }
    }
    return needed;
  }

  // Each register of a result is followed alone, since another instruction may replace just that one.
  void check_distances(const Step& whole) {
    Step part = whole;
    part.written.clear();
    follow_distances(part);
    part.read.clear();
    for (const Operand& result : whole.written) {
      for (unsigned i = 0; i < result.size; ++i) {
        part.written.assign(1, Operand::of(result.kind, result.value + i));
        follow_distances(part);
      }
    }
  }

  void follow_distances(const Step& first) {
    const Control& control = first.instruction.control;
    const unsigned counted = 1U << control.write_scoreboard | 1U << control.read_scoreboard;
    follow(control.stall, [&](uint32_t index, unsigned& cycles) {
      const Step& second = steps_[index];
      if (overlap(first.written, second.read) || overlap(first.written, second.written) ||
          overlap(first.read, second.written)) {
        require(cycles >= needed_distance(first, second), index, "too few cycles");
      }
      require(cycles >= kScoreboardLatency || !(second.instruction.control.wait & counted), index,
              "a wait before the scoreboard has counted");
      cycles += second.instruction.control.stall;
      // What is overwritten for certain is the next writer's concern.
      const bool replaced = overlap(first.written, second.written) && !second.instruction.is_guarded();
      return cycles < kMaxLatency && !(replaced && first.timing.unit != Unit::mma);
    });
  }

  // The count is 1 once the sources have been read.
  void check_scoreboards(const Step& first, Kind read_late) {
    const Control& control = first.instruction.control;
    const std::vector<Operand> sources = registers_in(first.instruction.sources(), read_late);
    follow(sources.empty(), [&](uint32_t index, unsigned& has_read) {
      const Step& second = steps_[index];
      const unsigned wait = second.instruction.control.wait;
      has_read |= wait >> control.read_scoreboard & 1;
      if ((wait >> control.write_scoreboard & 1) || (has_read && first.written.empty())) return false;
      require(!overlap(first.written, second.read) && !overlap(first.written, second.written), index,
              "no wait for the result");
      require(has_read || !overlap(sources, second.written), index, "no wait for the sources to be read");
      return true;
    });
  }

  // The count is of the groups closed since, its own included. Multiplies may share a whole accumulator.
  void check_group(const Step& first) {
    auto closes = [](const Step& step) { return step.instruction.modifiers.get<Commit>() == Commit::yes; };
    const std::vector<Operand> sources = registers_in(first.instruction.sources(), Kind::gpr);
    follow(closes(first), [&](uint32_t index, unsigned& groups) {
      const Step& second = steps_[index];
      if (second.instruction.opcode == Opcode::warpgroup_depbar)
        return groups <= second.instruction.operands[0].value;
      if (is_group_multiply(second)) groups = std::min(groups + closes(second), kMaxGroups + 1);
      if (is_group_multiply(second) && second.written == first.written) return true;
      require(!overlap(first.written, second.read) && !overlap(first.written, second.written) &&
                  !overlap(sources, second.written),
              index, "a register that the warpgroup's multiply still owns");
      return true;
    });
  }

  // WARPGROUP.ARRIVE must come between any other write of a register and a multiply that reads it.
  void check_arrivals() {
    if (std::none_of(steps_.begin(), steps_.end(), is_group_multiply)) return;
    for (first_ = 0; first_ < steps_.size(); ++first_) {
      const std::vector<Operand> written = registers_in(steps_[first_].written, Kind::gpr);
      if (written.empty() || is_group_multiply(steps_[first_])) continue;
      follow(0, [&](uint32_t index, unsigned&) {
        const Step& second = steps_[index];
        require(!is_group_multiply(second) || !overlap(written, second.read), index, "no WARPGROUP.ARRIVE");
        return second.instruction.opcode != Opcode::warpgroup_arrive && !overlap(written, second.written);
      });
    }
  }

  std::vector<Step> steps_;
  uint32_t first_ = 0;
  uint32_t walk_ = 0;
  std::vector<std::pair<uint32_t, unsigned>> seen_;  // The latest walk that came, and its lowest count.
  std::vector<std::pair<uint32_t, unsigned>> pending_;
};

}  // namespace

void verify_hazards(std::span<const Word> code) { Verifier(code).run(); }

}  // namespace tessera::sm90
