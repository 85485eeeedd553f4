// Runs workgroups one after another: branches, reconvergence, barriers, and the turns that warps take.
#include "simulator/simulator.h"

#include <algorithm>
#include <cstring>

#include "simulator/warp.h"
#include "util/text.h"

namespace tessera::simulator {
namespace {

using namespace sm90;

// A path gives way after so many backward branches, in case it is spinning on another.
constexpr unsigned kTurnLength = 1000;
constexpr uint32_t kSharedGranule = 128;

// Lanes of one warp that run together.
struct Path {
  enum class State : uint8_t { running, at_bsync, at_warpsync, at_barrier, arrived };

  uint32_t next;
  Mask lanes;
  State state = State::running;
  uint32_t barrier = 0;
};

struct WarpControl {
  Warp warp;
  std::vector<Path> paths;
  // Whom each lane expects at each convergence barrier. The sides of a branch may use the same one at once.
  std::array<std::array<Mask, kWarpSize>, kBarriers> expected{};
};

class WorkgroupRun {
 public:
  explicit WorkgroupRun(Workgroup& workgroup)
      : code_(workgroup.executable.code), eager_(workgroup.id[0] % 2 != 0) {
    for (unsigned index = 0; index * kWarpSize < workgroup.executable.module.threads; ++index) {
      warps_.push_back({Warp(workgroup, index)});
      warps_.back().paths.push_back({0, warps_.back().warp.alive});
    }
  }

  void run() {
    for (bool progress = true; progress;) {
      progress = false;
      for (WarpControl& control : warps_) progress |= take_turn(control);
      progress |= release_barriers();
    }
    for (const WarpControl& control : warps_) {
      if (control.paths.empty()) continue;
      throw Fault(concat("warp ", control.warp.index, " waits for ever", where(control.paths[0].next - 1)));
    }
  }

 private:
  std::string where(uint32_t index) const {
    return concat(" at instruction ", index, ": ", to_string(code_[index], index * kInstructionBytes));
  }

  bool take_turn(WarpControl& control) {
    bool progress = false;
    for (unsigned budget = kTurnLength; budget > 0; progress = true) {
      auto runs = [](const Path& path) { return path.state == Path::State::running; };
      auto found = std::find_if(control.paths.begin(), control.paths.end(), runs);
      if (found == control.paths.end()) break;
      // A turn starts with the path that has waited longest, so that none starves.
      for (auto other = found; eager_ && progress && other != control.paths.end(); ++other) {
        if (runs(*other) && other->next < found->next) found = other;
      }
      Path path = *found;
      control.paths.erase(found);
      std::erase_if(control.paths, [&](const Path& other) {
        const bool meets = eager_ && runs(other) && other.next == path.next;
        if (meets) path.lanes |= other.lanes;
        return meets;
      });
      follow(control, path, budget);
      if (path.lanes) control.paths.push_back(path);
      reconverge(control);
    }
    return progress;
  }

  void follow(WarpControl& control, Path& path, unsigned& budget) {
    while (path.lanes && path.state == Path::State::running && budget > 0) {
      const uint32_t index = path.next++;
      if (index >= code_.size()) throw Fault("control runs off the end of the code");
      try {
        execute(control, path, code_[index]);
      } catch (const Fault& fault) {
        throw Fault(concat(fault.what(), ", in warp ", control.warp.index, where(index)));
      }
      budget -= path.next <= index;
      if (eager_ && !control.paths.empty() && code_[index].opcode == Opcode::bra) return;
    }
  }

  void execute(WarpControl& control, Path& path, const Decoded& instruction) {
    Warp& warp = control.warp;
    // LDGDEPBAR counts on scoreboard 0, so an ordinary wait for that ends the copies too.
    if (instruction.control.wait & 1) land_copies(warp, 0);
    warp.active = path.lanes & warp.truth(instruction.guard);
    if (!warp.active || execute_control(control, path, instruction)) return;
    if (execute_integer(warp, instruction) || execute_float(warp, instruction) ||
        execute_memory(warp, instruction) || execute_across_lanes(warp, instruction) ||
        execute_matrix(warp, instruction)) {
      return;
    }
    throw Fault("the instruction is not simulated");
  }

  bool execute_control(WarpControl& control, Path& path, const Decoded& instruction) {
    Warp& warp = control.warp;
    const uint32_t operand = instruction.operands[0].value;
    // The lanes that the guard leaves out go on as a path of their own.
    auto split = [&](uint32_t next, Path::State state, uint32_t barrier = 0) {
      if (path.lanes != warp.active) control.paths.push_back({path.next, path.lanes & ~warp.active});
      path = {next, warp.active, state, barrier};
    };
    auto branch = [&](uint32_t distance) {
      split(path.next + static_cast<int32_t>(distance) / int32_t{kInstructionBytes}, Path::State::running);
    };
    switch (instruction.opcode) {
      case Opcode::bra: branch(operand); break;
      case Opcode::bra_uniform:
        if (warp.truth(instruction.operands[0])) branch(instruction.operands[1].value);
        break;
      case Opcode::exit:
        path.lanes &= ~warp.active;
        warp.alive &= ~warp.active;
        break;
      case Opcode::bssy:
        for_each_lane(warp.active, [&](unsigned lane) { control.expected[operand][lane] = warp.active; });
        break;
      case Opcode::bbreak:
        for (Mask& expected : control.expected[operand]) expected &= ~warp.active;
        break;
      case Opcode::bsync: split(path.next, Path::State::at_bsync, operand); break;
      case Opcode::warpsync: split(path.next, Path::State::at_warpsync); break;
      case Opcode::bar: split(path.next, Path::State::at_barrier); break;
      case Opcode::bar_sync:
      case Opcode::bar_arrive: {
        const auto barrier =
            static_cast<uint32_t>(warp.read(instruction, 0)[std::countr_zero(warp.active)] % kBarriers);
        wanted_[barrier] = instruction.operands[1].value;
        if (instruction.opcode == Opcode::bar_sync) split(path.next, Path::State::at_barrier, barrier);
        if (instruction.opcode == Opcode::bar_arrive) arrivals_[barrier] += kWarpSize;
        break;
      }
      // Registers are not scarce here.
      case Opcode::usetmaxreg_grow: warp.write_all(instruction.operands[0], 1); break;
      case Opcode::usetmaxreg_shrink:
      case Opcode::nop: break;
      default: return false;
    }
    return true;
  }

  void reconverge(WarpControl& control) {
    for (size_t i = 0; i < control.paths.size(); ++i) {
      const Path first = control.paths[i];
      if (first.state == Path::State::running || first.state == Path::State::arrived) continue;
      const Mask expected = first.state == Path::State::at_bsync
                                ? control.expected[first.barrier][std::countr_zero(first.lanes)] | first.lanes
                                : ~Mask{0};
      auto waits_too = [&](const Path& path) {
        return path.state == first.state && path.barrier == first.barrier && (path.lanes & expected);
      };
      Mask waiting = 0;
      for (const Path& path : control.paths) waiting |= waits_too(path) ? path.lanes : 0;
      if (expected & control.warp.alive & ~waiting) continue;

      const bool at_barrier = first.state == Path::State::at_barrier;
      if (at_barrier) arrivals_[first.barrier] += kWarpSize;
      for (size_t j = control.paths.size(); j-- > i;) {
        Path& path = control.paths[j];
        if (!waits_too(path)) continue;
        path.state = at_barrier ? Path::State::arrived : Path::State::running;
        if (j == i || path.next != first.next) continue;
        control.paths[i].lanes |= path.lanes;
        control.paths.erase(control.paths.begin() + static_cast<ptrdiff_t>(j));
      }
    }
  }

  bool release_barriers() {
    uint32_t living = 0;
    for (const WarpControl& control : warps_) living += control.warp.alive ? kWarpSize : 0;
    bool released = false;
    for (uint32_t barrier = 0; barrier < kBarriers; ++barrier) {
      if (arrivals_[barrier] == 0 || arrivals_[barrier] < (wanted_[barrier] ? wanted_[barrier] : living))
        continue;
      arrivals_[barrier] = wanted_[barrier] = 0;
      released = true;
      for (WarpControl& control : warps_) {
        for (Path& path : control.paths) {
          if (path.state == Path::State::arrived && path.barrier == barrier)
            path.state = Path::State::running;
        }
      }
    }
    return released;
  }

  std::span<const Decoded> code_;
  // The chip may join paths that wait at the same place, and need not. Every other workgroup does: it runs
  // the path that is furthest behind first.
  bool eager_;
  std::deque<WarpControl> warps_;
  std::array<uint32_t, kBarriers> arrivals_{};  // In threads, at each workgroup barrier.
  std::array<uint32_t, kBarriers> wanted_{};    // Zero for all that are left.
};

}  // namespace

Executable::Executable(Module from) : module(std::move(from)) {
  std::array<Opcode, kOpcodeCount> operations{};
  for (unsigned opcode = 0; opcode < kOpcodeCount; ++opcode) operations[opcode] = static_cast<Opcode>(opcode);
  for (unsigned opcode = 0; opcode < kOpcodeCount; ++opcode) {
    const auto twin = static_cast<unsigned>(info(static_cast<Opcode>(opcode)).uniform_twin);
    if (twin != opcode) operations[twin] = static_cast<Opcode>(opcode);
  }
  for (const Word word : module.code) {
    const std::optional<Instruction> instruction = decode(word);
    if (!instruction) throw Fault(concat("instruction ", code.size(), " has no known encoding"));
    const OpcodeInfo& row = info(instruction->opcode);
    const std::span operands(instruction->operands.data(), row.operand_count());
    for (const Operand& operand : operands) {
      if (operand.kind == Kind::gpr && operand.is_allocated() &&
          operand.value + operand.size + 2 > module.registers) {
        throw Fault(
            concat(to_string(*instruction), " is beyond the module's ", module.registers, " registers"));
      }
    }
    code.push_back({*instruction, &row, row.find_form(operands),
                    operations[static_cast<unsigned>(instruction->opcode)]});
  }
}

void run(const Executable& executable, const Grid& grid, FunctionRef<Range(uint64_t)> find_allocation) {
  Workgroup workgroup{executable, find_allocation};
  workgroup.constant_bank.resize(kArgumentOffset);
  std::memcpy(&workgroup.constant_bank[kStackPointerOffset], &kStackTop, sizeof kStackTop);
  workgroup.constant_bank.insert(workgroup.constant_bank.end(), grid.arguments.begin(), grid.arguments.end());
  const size_t stack_bytes = size_t{executable.module.stack_size} * executable.module.threads;
  auto& [x, y, z] = workgroup.id;
  for (z = 0; z < grid.groups[2]; ++z) {
    for (y = 0; y < grid.groups[1]; ++y) {
      for (x = 0; x < grid.groups[0]; ++x) {
        workgroup.shared_memory.assign(align_up(grid.shared_bytes, kSharedGranule),
                                       static_cast<std::byte>(kPoison));
        workgroup.stacks.assign(stack_bytes, static_cast<std::byte>(kPoison));
        WorkgroupRun(workgroup).run();
      }
    }
  }
}

}  // namespace tessera::simulator
