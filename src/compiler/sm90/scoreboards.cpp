// Shares the six scoreboards among the instructions whose time varies, and places the waits for them.
//
// A scoreboard is a counter, so any assignment is correct: waiting for one waits for all who share it. The
// assignment is a guess made along the layout; the waits then come from dataflow over all paths.
#include <algorithm>

#include "compiler/sm90/latency.h"
#include "compiler/sm90/program.h"

namespace tessera::sm90 {
namespace {

constexpr uint8_t kNone = Control::kNoScoreboard;
// DEPBAR counts groups of asynchronous copies on this one.
constexpr uint8_t kCopyScoreboard = 0;

// These are only known to be done when a scoreboard says so, although no register depends on them.
bool blocks_until_done(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::membar:
    case Opcode::fence_async:
    case Opcode::syncs_init: return true;
    default: return false;
  }
}

// Loads in flight would refill the cache after it is invalidated, or land in registers that are given away.
bool waits_for_all(const Instruction& instruction) {
  return instruction.opcode == Opcode::cctl_ivall || instruction.opcode == Opcode::usetmaxreg_shrink;
}

// Predicates and uniform registers are read at issue, except by instructions that run once for the warp.
template <class Visit>
void for_each_late_read(const Instruction& instruction, const Visit& visit) {
  const Kind late = info(instruction.opcode).is_uniform ? Kind::ugpr : Kind::gpr;
  for_each_register(instruction.sources(), [&](unsigned index, Kind kind) {
    if (kind == late) visit(index);
  });
}

class Assigner {
 public:
  explicit Assigner(Program& program) : program_(program), end_(static_cast<uint32_t>(program.size())) {
    if (std::ranges::find(program, Opcode::ldgdepbar, &Instruction::opcode) != program.end()) first_free_ = 1;
  }

  // Returns, for each instruction, those of its scoreboards that nothing else was thought to be using.
  std::vector<uint8_t> run() {
    was_free_.resize(end_);
    find_waiters();
    estimate_times();
    for (uint32_t i = 0; i < end_; ++i) {
      Instruction& instruction = program_[i];
      const Waiters waiters = waiters_[i];
      if (instruction.opcode == Opcode::ldgdepbar) instruction.control.write_scoreboard = kCopyScoreboard;
      if (waiters.of_results != 0) {
        instruction.control.write_scoreboard = choose(i, waiters.of_results, time_[i] + latency(instruction));
      }
      // Otherwise the results' scoreboard covers the sources too.
      if (waiters.of_sources != 0 && (waiters.of_results == 0 || waiters.of_sources < waiters.of_results)) {
        instruction.control.read_scoreboard = choose(i, waiters.of_sources, time_[i] + kSourceLatency);
      }
    }
    return std::move(was_free_);
  }

 private:
  // The first instructions that have to wait; 0 where there is nothing to wait for.
  struct Waiters {
    uint32_t of_results = 0;
    uint32_t of_sources = 0;
  };
  struct Scoreboard {
    uint32_t waiter = 0;
    uint32_t done = 0;
  };
  static constexpr uint32_t kSourceLatency = 16, kQuickLatency = 100;

  static uint32_t latency(const Instruction& instruction) { return typical_latency(instruction.opcode); }

  // What outlives a loop's body is taken to be needed at its end, that is, in the next iteration.
  void find_waiters() {
    waiters_.resize(end_);
    std::vector<uint32_t> next_access(kRegisterCount, end_), next_write(kRegisterCount, end_);
    // The starts and ends of the loops around the instruction.
    std::vector<std::pair<uint32_t, uint32_t>> loops{{0, end_}};
    for (uint32_t i = end_; i-- > 0;) {
      Instruction& instruction = program_[i];
      while (loops.back().first > i) loops.pop_back();
      if (is_branch(instruction) && target_of(instruction)->value <= i)
        loops.emplace_back(target_of(instruction)->value, i);
      const uint32_t loop_end = loops.back().second;
      if (info(instruction.opcode).uses_scoreboards()) {
        auto lower = [&](uint32_t& waiter, uint32_t to) {
          waiter = std::min({waiter ? waiter : to, to, loop_end});
        };
        Waiters& waiters = waiters_[i];
        for_each_register(instruction.results(),
                          [&](unsigned r, Kind) { lower(waiters.of_results, next_access[r]); });
        for_each_late_read(instruction, [&](unsigned r) { lower(waiters.of_sources, next_write[r]); });
        if (blocks_until_done(instruction)) {
          (instruction.opcode == Opcode::membar ? waiters.of_sources : waiters.of_results) = i + 1;
        }
      }
      for_each_register(instruction.results(), [&](unsigned r, Kind) { next_access[r] = next_write[r] = i; });
      for_each_register(instruction.sources(), [&](unsigned r, Kind) { next_access[r] = i; });
      for_each_register({&instruction.guard, 1}, [&](unsigned r, Kind) { next_access[r] = i; });
    }
  }

  // When each instruction would issue if it had a scoreboard to itself.
  void estimate_times() {
    time_.assign(end_ + 1, 0);
    for (uint32_t i = 0; i < end_; ++i) {
      time_[i + 1] = std::max(time_[i + 1], time_[i] + 2);
      if (const uint32_t waiter = waiters_[i].of_results) {
        time_[waiter] = std::max(time_[waiter], time_[i] + latency(program_[i]));
      }
    }
  }

  // Sharing delays whichever waiter comes first. A free scoreboard is kept if sharing delays nobody.
  uint8_t choose(uint32_t now, uint32_t waiter, uint32_t done) {
    uint8_t best = first_free_;
    uint32_t best_cost = UINT32_MAX;
    // The last one is kept from slow loads, so that there is always one that is quick to wait for.
    const unsigned end = done - time_[now] > kQuickLatency ? kScoreboards - 1 : kScoreboards;
    for (uint8_t index = first_free_; index < end; ++index) {
      Scoreboard& board = boards_[index];
      if (board.waiter <= now) board = {};
      const uint32_t needed = time_[std::min(waiter, board.waiter)];
      const uint32_t cost = board.waiter == 0 ? 1 : 2 * (std::max({done, board.done, needed}) - needed);
      if (cost < best_cost) best = index, best_cost = cost;
    }
    Scoreboard& board = boards_[best];
    if (board.waiter == 0) was_free_[now] |= 1 << best;
    board = {board.waiter != 0 ? std::min(board.waiter, waiter) : waiter, std::max(board.done, done)};
    return best;
  }

  Program& program_;
  uint32_t end_;
  uint8_t first_free_ = 0;
  std::vector<Waiters> waiters_;
  std::vector<uint32_t> time_;
  std::vector<uint8_t> was_free_;
  std::array<Scoreboard, kScoreboards> boards_;
};

// For each register, a bit for each scoreboard that an unfinished write or read of it counts on.
class Pending {
 public:
  uint8_t waits_of(const Instruction& instruction) const {
    uint8_t wait = 0;
    auto after_writes = [&](unsigned r, Kind) { wait |= writes_[r]; };
    for_each_register(instruction.sources(), after_writes);
    for_each_register({&instruction.guard, 1}, after_writes);
    for_each_register(instruction.results(), [&](unsigned r, Kind) { wait |= writes_[r] | reads_[r]; });
    return wait;
  }

  // The scoreboards that count nothing but reads, which are soon over.
  uint8_t only_reads() const {
    uint8_t reads = 0, writes = 0;
    for (unsigned r = 0; r < kRegisterCount; ++r) reads |= reads_[r], writes |= writes_[r];
    return reads & ~writes;
  }

  void issue(const Instruction& instruction) {
    const Control& control = instruction.control;
    if (control.wait != 0) {
      for (uint8_t& boards : writes_) boards &= ~control.wait;
      for (uint8_t& boards : reads_) boards &= ~control.wait;
    }
    if (!info(instruction.opcode).uses_scoreboards()) return;
    for_each_register(instruction.results(),
                      [&](unsigned r, Kind) { writes_[r] |= 1 << control.write_scoreboard; });
    const uint8_t board =
        control.read_scoreboard != kNone ? control.read_scoreboard : control.write_scoreboard;
    for_each_late_read(instruction, [&](unsigned r) { reads_[r] |= 1 << board; });
  }

  // Returns whether that added anything.
  bool merge(const Pending& other) {
    uint8_t added = 0;
    for (unsigned r = 0; r < kRegisterCount; ++r) {
      added |= (other.writes_[r] & ~writes_[r]) | (other.reads_[r] & ~reads_[r]);
      writes_[r] |= other.writes_[r];
      reads_[r] |= other.reads_[r];
    }
    return added != 0;
  }

 private:
  std::array<uint8_t, kRegisterCount> writes_{}, reads_{};
};

uint8_t own_scoreboards(const Control& control) {
  return (1 << control.write_scoreboard | 1 << control.read_scoreboard) & low_mask(kScoreboards);
}

// The warpgroup's multiplies may not wait between themselves, so the fence before them does.
uint8_t waits_of_group(const Program& program, size_t arrive, const Pending& pending) {
  uint8_t wait = 0;
  for (size_t i = arrive + 1; i < program.size(); ++i) {
    const Unit unit = info(program[i].opcode).unit;
    if (unit == Unit::control || program[i].opcode == Opcode::warpgroup_arrive) break;
    if (unit == Unit::group_mma) wait |= pending.waits_of(program[i]);
  }
  return wait;
}

void place_waits(Program& program, const std::vector<uint8_t>& was_free, bool serialize) {
  std::vector<uint32_t> label_of(program.size(), 0);
  uint32_t labels = 1;
  uint8_t all = 0;
  for (Instruction& instruction : program) {
    if (is_branch(instruction)) label_of[target_of(instruction)->value] = labels++;
    if (instruction.opcode != Opcode::ldgdepbar) all |= own_scoreboards(instruction.control);
  }

  std::vector<Pending> at_label(labels);
  for (bool changed = true; changed;) {
    changed = false;
    Pending pending;
    for (uint32_t i = 0; i < program.size(); ++i) {
      Instruction& instruction = program[i];
      if (label_of[i] != 0) {
        at_label[label_of[i]].merge(pending);
        pending = at_label[label_of[i]];
      }
      uint8_t wait = serialize || waits_for_all(instruction) ? all : pending.waits_of(instruction);
      if (i > 0 && blocks_until_done(program[i - 1])) wait |= own_scoreboards(program[i - 1].control);
      if (instruction.opcode == Opcode::warpgroup_arrive) wait |= waits_of_group(program, i, pending);
      // Otherwise a later wait for an earlier iteration's store would wait for this load too.
      if ((info(instruction.opcode).effects & kReadsGlobal) != 0) wait |= was_free[i] & pending.only_reads();
      instruction.control.wait = wait;
      pending.issue(instruction);
      if (is_branch(instruction)) {
        const uint32_t target = target_of(instruction)->value;
        changed |= at_label[label_of[target]].merge(pending) && target <= i;
      }
      if (!falls_through(instruction)) pending = {};
    }
  }
}

}  // namespace

void assign_scoreboards(Program& program, bool serialize) {
  place_waits(program, Assigner(program).run(), serialize);
}

}  // namespace tessera::sm90
