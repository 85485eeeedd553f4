// Runs instructions one at a time on a real GPU and in the simulator, from the same random registers and
// memory, and compares all that they leave. Control flow, local memory and the asynchronous instructions
// need whole programs: the conformance cases, which run on both, cover those.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "compiler/sm90/program.h"
#include "device/device.h"
#include "device/hopper/cuda.h"
#include "simulator/simulator.h"
#include "unit/sm90_instructions.h"

namespace tessera::sm90 {
namespace {

namespace cuda = hopper::cuda;

constexpr uint32_t kThreads = 256;

// One thread's part of the buffer, before and after.
struct State {
  std::array<uint32_t, 16> registers;  // Sources at 0, 4 and 8; the result at 12.
  std::array<uint32_t, 4> uniform_result;
  std::array<uint32_t, 4> predicate_results;
  std::array<uint32_t, 4> shared;
  std::array<uint32_t, 4> global;
};

struct Arguments {
  uint64_t buffer;
  uint64_t unused;
  std::array<uint32_t, 16> uniforms;
};

constexpr uint32_t kResult = 12, kPredicateResult = 3;
// Registers of the harness: where the thread's state is, in the buffer and in shared memory.
constexpr uint32_t kOffset = 20, kPointer = 22, kSharedOffset = 24, kSpare = 28, kBuffer = 20;

Operand r(uint32_t number, unsigned size = 1) { return Operand::of(Kind::gpr, number, size); }
Operand ur(uint32_t number, unsigned size = 1) { return Operand::of(Kind::ugpr, number, size); }
Operand p(uint32_t number) { return Operand::of(Kind::predicate, number); }
Operand up(uint32_t number) { return Operand::of(Kind::upredicate, number); }
Operand number(size_t value) { return Operand::immediate(static_cast<uint32_t>(value)); }

class Harness {
 public:
  explicit Harness(const Instruction& subject) {
    set_up();
    program_.push_back(subject);
    save();
    add(Opcode::exit, {});
    assign_scoreboards(program_, true);
    assign_stalls(program_, true);
  }

  Module module() const {
    Module module{.registers = 40, .argument_size = sizeof(Arguments), .threads = kThreads};
    for (const Instruction& instruction : program_) module.code.push_back(encode(instruction));
    module.code.resize(align_up(module.code.size(), 8) + 16, encode({}));
    return module;
  }

 private:
  void add(Opcode opcode, const std::array<Operand, Instruction::kMaxOperands>& operands,
           Modifiers modifiers = {}) {
    program_.push_back({.opcode = opcode, .modifiers = modifiers, .operands = operands});
    if (info(opcode).is_uniform) program_.back().guard = up(kPT);
  }
  void load(uint32_t to, size_t offset) {
    add(Opcode::ldg, {r(to, 4), r(kOffset), ur(kBuffer, 2), number(offset), p(kPT)}, Access::b128);
  }
  void store(uint32_t from, size_t offset) {
    add(Opcode::stg, {r(kOffset), ur(kBuffer, 2), number(offset), r(from, 4)}, Access::b128);
  }

  void set_up() {
    add(Opcode::uldc, {ur(kBuffer, 2), Operand::of(Kind::constant, kArgumentOffset, 2)}, Access::b64);
    add(Opcode::s2r, {r(kSpare), number(static_cast<size_t>(SpecialRegister::tid_x))});
    add(Opcode::imad_wide, {r(kOffset, 2), r(kSpare), number(sizeof(State)), r(kRZ, 2)});
    add(Opcode::imad_wide, {r(kPointer, 2), r(kSpare), number(sizeof(State)), r(kRZ, 2)});
    add(Opcode::iadd3_carry, {r(kPointer), p(0), r(kPointer), ur(kBuffer), r(kRZ)});
    add(Opcode::iadd3_x, {r(kPointer + 1), r(kRZ), ur(kBuffer + 1), r(kRZ), p(0)});
    add(Opcode::imad, {r(kSharedOffset), r(kSpare), number(sizeof(State::shared)), r(kRZ)});
    load(kSpare, offsetof(State, shared));
    add(Opcode::sts, {r(kSharedOffset), ur(kURZ), number(kSharedBase), r(kSpare, 4)}, Access::b128);
    for (uint32_t i = 0; i < 16; ++i) {
      if (i % 4 == 0) load(i, sizeof(uint32_t) * i);
      const auto place = static_cast<uint32_t>(kArgumentOffset + offsetof(Arguments, uniforms) + 4 * i);
      add(Opcode::uldc, {ur(i), Operand::of(Kind::constant, place)}, Access::b32);
    }
    for (uint32_t i = 0; i <= kPredicateResult; ++i) {
      add(Opcode::isetp, {p(i), r(kResult + i), r(3), p(kPT)}, IntCompare::lt);
      add(Opcode::uisetp, {up(i), ur(kResult + i), ur(3), up(kPT)}, IntCompare::lt);
    }
  }

  void save() {
    store(kResult, sizeof(uint32_t) * kResult);
    for (uint32_t i = 0; i < 4; ++i) add(Opcode::mov, {r(kSpare + i), ur(kResult + i)});
    store(kSpare, offsetof(State, uniform_result));
    add(Opcode::sel, {r(kSpare), r(kRZ), number(1), p(kPredicateResult)});
    add(Opcode::usel, {ur(0), ur(kURZ), number(1), up(kPredicateResult)});
    add(Opcode::mov, {r(kSpare + 1), ur(0)});
    for (uint32_t i = 2; i < 4; ++i) add(Opcode::mov, {r(kSpare + i), r(kRZ)});
    store(kSpare, offsetof(State, predicate_results));
    add(Opcode::lds, {r(kSpare, 4), r(kSharedOffset), ur(kURZ), number(kSharedBase)}, Access::b128);
    store(kSpare, offsetof(State, shared));
  }

  Program program_;
};

constexpr uint16_t kGlobal = kReadsGlobal | kWritesGlobal, kShared = kReadsShared | kWritesShared;

bool is_comparable(const Instruction& instruction) {
  const OpcodeInfo& row = info(instruction.opcode);
  if ((row.effects & (kFence | kOrdered | kReadsLocal | kWritesLocal)) || row.unit == Unit::control)
    return false;
  switch (instruction.opcode) {
    // Clocks, an arbitrary lane, addresses beyond the arguments, and asynchronous copies.
    case Opcode::s2r:
    case Opcode::s2ur:
    case Opcode::r2ur:
    case Opcode::ldc:
    case Opcode::ldgsts:
    case Opcode::ldgdepbar: return false;
    // The table does not say which combinations of modifiers exist.
    case Opcode::atoms:
    case Opcode::atomg:
    case Opcode::redg: return simulator::is_legal_atomic(instruction);
    case Opcode::hmma:
      return !instruction.modifiers.has(Flag::bfloat_inputs) || instruction.modifiers.has(Flag::f32_result);
    default: return true;
  }
}

// Aims an access at the thread's own memory.
void aim(Instruction& instruction) {
  const OpcodeInfo& row = info(instruction.opcode);
  const bool is_global = row.effects & kGlobal;
  Operand* part = &instruction.operands[row.result_count];
  const bool has_base = part[1].kind == Kind::ugpr;
  part->value = !is_global ? kSharedOffset : has_base ? kOffset : kPointer;
  if (has_base) (++part)->value = is_global ? kBuffer : kURZ;
  (++part)->value = is_global ? offsetof(State, global) : kSharedBase;
}

// Gives the instruction the harness's registers.
Instruction place(Instruction instruction) {
  const OpcodeInfo& row = info(instruction.opcode);
  instruction.guard.value = kPT;
  instruction.guard.negate = false;
  uint32_t sources = 0;
  for (unsigned i = 0; i < row.operand_count(); ++i) {
    Operand& operand = instruction.operands[i];
    const bool is_result = i < row.result_count;
    if (operand.kind == Kind::predicate || operand.kind == Kind::upredicate) {
      operand.value = is_result ? kPredicateResult : i % kPredicateResult;
    } else if (operand.kind == Kind::constant) {
      operand.value = kArgumentOffset + offsetof(Arguments, uniforms) + size_t{16} * (sources++ % 3);
    } else if (operand.kind != Kind::immediate) {
      operand.value = is_result ? kResult : 4 * (sources++ % 3);
    }
  }
  // An adder has only one carry for negating its first two sources.
  if (row.name.find("iadd3") != std::string_view::npos && instruction.operands[row.result_count].negate) {
    instruction.operands[row.result_count + 1].negate = false;
  }
  if (row.effects & (kGlobal | kShared)) aim(instruction);
  return instruction;
}

uint32_t telling_word(std::mt19937& random) {
  static constexpr uint32_t kEdges[] = {0,          1,          0xffffffff, 0x80000000, 0x7fffffff,
                                        0x7f800000, 0xff800000, 0x7fc00000, 0x3f800000, 0x00400000,
                                        0x7ff00000, 0x7c00fc00, 0x4f000000, 0x43e00000};
  const auto bits = static_cast<uint32_t>(random());
  switch (random() % 6) {
    case 0: return kEdges[bits % std::size(kEdges)];
    case 1: return bits % 70;
    case 2:
    case 3: return (bits & 0x87ffffff) + 0x3c000000;
    default: return bits;
  }
}

// Every sum of products of these is exact, as halves, as bfloats and as floats.
uint32_t exact_word(std::mt19937& random, bool is_addend) {
  static constexpr uint32_t kHalves[] = {0, 0x3c00, 0xbc00, 0x4000};
  return kHalves[random() % 4] << 16 | (is_addend ? 0 : kHalves[random() % 4]);
}

std::vector<State> random_states(std::mt19937& random, Opcode opcode) {
  std::vector<State> states(kThreads);
  for (State& state : states) {
    for (uint32_t i = 0; i < 16; ++i) {
      state.registers[i] = opcode == Opcode::hmma ? exact_word(random, i >= 8) : telling_word(random);
    }
    if (random() % 8 == 0) state.registers[4] = state.registers[0];
    for (uint32_t& word : state.shared) word = telling_word(random);
    for (uint32_t& word : state.global) word = telling_word(random);
  }
  return states;
}

// Which NaN a double is, and the last bits of an approximation, are the chip's to choose.
void excuse(const Instruction& instruction, const uint32_t* chip, uint32_t* simulated) {
  auto is_nan = [](const uint32_t* words) {
    return std::isnan(std::bit_cast<double>(uint64_t{words[1]} << 32 | words[0]));
  };
  const OpcodeInfo& row = info(instruction.opcode);
  const bool gives_double =
      row.unit == Unit::fp64 || row.name.find("_64") != std::string_view::npos || row.name.ends_with("fadd");
  if (gives_double && is_nan(chip) && is_nan(simulated)) std::copy_n(chip, 2, simulated);
  const double a = std::bit_cast<float>(*chip), b = std::bit_cast<float>(*simulated);
  if (instruction.opcode == Opcode::f2f_64) {
    const bool is_half = instruction.modifiers.get<ToFloat>() == ToFloat::f16;
    if (is_half ? (*chip & 0x7fff) > 0x7c00 && *simulated == 0x7fff : std::isnan(a) && std::isnan(b))
      *simulated = *chip;
  }
  if (instruction.opcode != Opcode::mufu) return;
  const auto function = instruction.modifiers.get<Function>();
  const bool is_absolute =
      function == Function::sin || function == Function::cos || function == Function::lg2;
  const double tolerance = (function == Function::tanh ? 0x1p-10 : 0x1p-19) * (std::abs(b) + is_absolute);
  if (std::abs(a - b) <= tolerance || (std::isnan(a) && std::isnan(b))) *simulated = *chip;
}

std::string hex(const State& state) {
  std::string text;
  for (const uint32_t word : std::bit_cast<std::array<uint32_t, sizeof(State) / 4>>(state)) {
    char digits[12];
    std::snprintf(digits, sizeof digits, "%x ", word);
    text += digits;
  }
  return text;
}

class Chip {
 public:
  explicit Chip(const cuda::Api& api) : gpu_(api, 0), scope_(gpu_), stream_(gpu_.new_stream()) {
    void* pages = nullptr;
    gpu_.check(gpu_.allocate_host(&pages, kThreads * sizeof(State), cuda::kPortableMappedMemory),
               "allocating");
    buffer_ = gpu_.own(pages, gpu_.free_host);
  }

  std::vector<State> run(const Module& module, Arguments arguments, std::vector<State> states) {
    cuda::Module loaded = nullptr;
    gpu_.check(gpu_.load_module(&loaded, write_elf(module).data()), "loading");
    const auto owned = gpu_.own(loaded, gpu_.unload_module);
    cuda::Function function = nullptr;
    gpu_.check(gpu_.find_function(&function, loaded, "main"), "loading");
    std::memcpy(buffer_.get(), states.data(), kThreads * sizeof(State));
    gpu_.check(gpu_.host_address(&arguments.buffer, buffer_.get(), 0), "mapping");
    void* parameter = &arguments;
    gpu_.check(gpu_.launch(function, 1, 1, 1, kThreads, 1, 1, kThreads * sizeof(State::shared), stream_.get(),
                           &parameter, nullptr),
               "launching");
    gpu_.check(gpu_.synchronize(stream_.get()), "running");
    std::memcpy(states.data(), buffer_.get(), kThreads * sizeof(State));
    return states;
  }

 private:
  cuda::Gpu gpu_;
  cuda::Gpu::Scope scope_;
  cuda::Gpu::Owned<cuda::Stream> stream_;
  cuda::Gpu::Owned<void*> buffer_;
};

std::vector<State> simulate(const Module& module, Arguments arguments, std::vector<State> states) {
  arguments.buffer = reinterpret_cast<uint64_t>(states.data());
  simulator::run(simulator::Executable(module),
                 {.shared_bytes = kThreads * sizeof(State::shared),
                  .arguments = std::as_bytes(std::span(&arguments, 1))},
                 [&](uint64_t) {
                   return simulator::Range{arguments.buffer, kThreads * sizeof(State)};
                 });
  return states;
}

// Empty if they agree.
std::string compare(Chip& chip, const Instruction& instruction, std::mt19937& random) {
  const Module module = Harness(instruction).module();
  Arguments arguments{};
  for (uint32_t& word : arguments.uniforms) word = telling_word(random);
  const std::vector<State> before = random_states(random, instruction.opcode);
  const std::vector<State> real = chip.run(module, arguments, before);
  std::vector<State> simulated = simulate(module, arguments, before);
  for (uint32_t i = 0; i < kThreads; ++i) {
    excuse(instruction, &real[i].registers[kResult], &simulated[i].registers[kResult]);
    excuse(instruction, real[i].global.data(), simulated[i].global.data());
    if (std::memcmp(&real[i], &simulated[i], sizeof(State)) == 0) continue;
    return "\nuniforms  " + hex({arguments.uniforms}) + "\nbefore    " + hex(before[i]) + "\nchip      " +
           hex(real[i]) + "\nsimulator " + hex(simulated[i]);
  }
  return "";
}

enum Outcome : int { kFinished, kFaulted, kNoHopper };

// Shared between the processes.
struct Progress {
  size_t next = 0;
  unsigned compared = 0;
  std::array<unsigned, kOpcodeCount> failures{};
};

Outcome compare_from(std::span<const Instruction> samples, Progress& progress) {
  constexpr unsigned kMostReports = 4;
  std::optional<Chip> chip;
  try {
    const cuda::Api api;
    int major_version = 0;
    api.device_attribute(&major_version, cuda::DeviceAttribute::major_version, 0);
    if (major_version != 9) return kNoHopper;
    chip.emplace(api);
  } catch (const device::Error&) {
    return kNoHopper;
  }
  while (progress.next < samples.size()) {
    std::mt19937 random(progress.next);
    const Instruction& sample = samples[progress.next++];
    unsigned& failures = progress.failures[static_cast<size_t>(sample.opcode)];
    if (!is_comparable(sample) || failures >= kMostReports) continue;
    const Instruction instruction = place(sample);
    ++progress.compared;
    try {
      const std::string difference = compare(*chip, instruction, random);
      if (difference.empty()) continue;
      ++failures;
      std::printf("%s%s\n", to_string(instruction).c_str(), difference.c_str());
    } catch (const device::Error& error) {
      failures += kMostReports / 2;
      std::printf("%s: %s\n", to_string(instruction).c_str(), error.what());
      return kFaulted;
    }
  }
  return kFinished;
}

// A fault ends a process's use of CUDA, so a child does the work, and another carries on after a fault.
TEST(Simulator, AgreesWithTheChip) {
  const std::vector<Instruction> samples = RandomInstructions().all();
  void* pages = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  Progress& progress = *new (pages) Progress;
  for (int outcome = kFaulted; outcome != kFinished;) {
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
      outcome = compare_from(samples, progress);
      std::fflush(stdout);
      _exit(outcome);
    }
    int status = 0;
    ASSERT_TRUE(waitpid(child, &status, 0) == child && WIFEXITED(status));
    outcome = WEXITSTATUS(status);
    if (outcome == kNoHopper && progress.next == 0) GTEST_SKIP() << "needs a Hopper GPU";
    ASSERT_NE(outcome, kNoHopper);
  }
  for (unsigned opcode = 0; opcode < kOpcodeCount; ++opcode) {
    EXPECT_EQ(progress.failures[opcode], 0U) << info(static_cast<Opcode>(opcode)).name;
  }
  std::printf("Compared %u instructions.\n", progress.compared);
}

}  // namespace
}  // namespace tessera::sm90
