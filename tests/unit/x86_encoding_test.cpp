// Checks every entry of the x86 table, and the assembler's layout, against objdump.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cctype>
#include <cstdio>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "compiler/x86/assembler.h"
#include "util/text.h"

namespace tessera::x86 {
namespace {

std::string normalize(const std::string& line) {
  std::string text;
  for (char c : line)
    if (!std::isspace(c)) text += static_cast<char>(std::tolower(c));
  // What objdump spells out and the printer leaves implied.
  for (const char* noise : {"{vex}", "{1to2}", "{1to4}", "{1to8}", "{1to16}"})
    if (size_t at = text.find(noise); at != std::string::npos) text.erase(at, std::strlen(noise));
  if (size_t at = text.find("+0x0]"); at != std::string::npos) text.erase(at, 4);
  return text;
}

// Empty where there is no objdump for x86.
std::vector<std::string> disassemble(const std::vector<std::byte>& code) {
  std::string path = testing::TempDir() + "tessera-x86-XXXXXX";
  int file = mkstemp(path.data());
  EXPECT_EQ(write(file, code.data(), code.size()), static_cast<ssize_t>(code.size()));
  close(file);
  std::string command =
      concat("objdump -D -b binary -m i386:x86-64 -M intel --no-show-raw-insn '", path, "'");
  FILE* output = popen(command.c_str(), "r");
  std::vector<std::string> lines;
  for (char line[256]; std::fgets(line, sizeof line, output);)
    if (const char* text = std::strstr(line, ":\t")) lines.push_back(normalize(text + 2));
  pclose(output);
  unlink(path.c_str());
  return lines;
}

class RandomInstructions {
 public:
  Instruction make(Opcode opcode, unsigned width) {
    const OpcodeInfo& entry = info(opcode);
    Instruction instruction{opcode, static_cast<uint8_t>(width)};
    bool evex = entry.has(kEvex) && below(2);
    for (unsigned i = 0; i < entry.operand_count; ++i) {
      const OperandInfo& operand = entry.operand_array[i];
      if (operand.is_immediate()) {
        instruction.immediate = immediate(operand, width);
      } else if (operand.needs_memory() || (operand.takes_memory() && below(2))) {
        instruction.memory = true;
        instruction.address = address();
        instruction.broadcast = evex && entry.broadcast && below(2);
      } else {
        bool is_vector = operand.register_class >= Class::vector;
        instruction.registers[i] = below(operand.register_class == Class::mask ? 8
                                         : is_vector && evex                   ? 32
                                                                               : 16);
      }
    }
    instruction.condition = static_cast<Condition>(below(16));
    if (instruction.memory && entry.operand_array[entry.memory_operand()].field == Field::vsib) {
      // The data, the indices and the mask must all differ.
      instruction.address.index = instruction.registers[0] ^ (2 + below(evex ? 30 : 14));
      instruction.registers[2] = instruction.registers[0] ^ 1;
      instruction.mask = entry.has(kEvex) ? 1 + below(7) : 0;
    } else if (evex && entry.has(kMaskable)) {
      instruction.mask = below(8);
      bool stores = instruction.memory && entry.memory_operand() == 0;
      instruction.zeroing =
          instruction.mask && !stores && entry.operand_array[0].register_class != Class::mask && below(2);
    }
    return instruction;
  }

 private:
  uint8_t below(unsigned limit) { return static_cast<uint8_t>(random_() % limit); }

  int64_t immediate(const OperandInfo& operand, unsigned width) {
    // objdump folds smaller comparison predicates into the mnemonic.
    if (operand.field == Field::imm8) return 32 + below(224);
    if (operand.field == Field::imm_wide && width == 8) return static_cast<int64_t>(random_());
    return below(2) ? static_cast<int8_t>(random_()) : static_cast<int32_t>(random_());
  }

  Address address() {
    static constexpr int32_t kDisplacements[] = {0,    1,   -8,   64,   127,   128,
                                                 -128, 508, 2032, 8128, -8192, 1 << 20};
    Address result{below(16), kDisplacements[below(std::size(kDisplacements))]};
    if (Register index = below(16); index != kRsp && below(2)) {
      result.index = index;
      result.scale = 1 << below(4);
      if (below(8) == 0) result.base = kNoRegister;
    }
    return result;
  }

  std::mt19937_64 random_{1};
};

TEST(X86Encoding, EveryEntryAgreesWithObjdump) {
  constexpr int kSamples = 24;
  RandomInstructions random;
  Assembler assembler(true, false);
  std::vector<std::string> expected;
  for (unsigned opcode = 0; opcode < kOpcodeCount; ++opcode) {
    for (unsigned width = 4; width <= 64; width *= 2) {
      for (int i = 0; i < kSamples && kOpcodeInfo[opcode].widths & width; ++i) {
        Instruction instruction = random.make(static_cast<Opcode>(opcode), width);
        assembler.emit(instruction);
        expected.push_back(normalize(to_string(instruction)));
      }
    }
  }
  std::vector<std::string> lines = disassemble(assembler.finish({}));
  if (lines.empty()) GTEST_SKIP() << "needs an objdump that knows x86";
  for (size_t i = 0; i < expected.size(); ++i) ASSERT_EQ(lines.at(i), expected[i]);
}

TEST(X86Encoding, BranchesAreAsShortAsTheirReachAllows) {
  Assembler assembler(true, false);
  ConstantPool pool;
  Label start = assembler.make_label(), near = assembler.make_label(), far = assembler.make_label();
  assembler.bind(start);
  assembler.jump(near, Condition::e);
  assembler.jump(far, Condition::a);
  assembler.bind(near);
  assembler.call(far);
  for (int i = 0; i < 130; ++i) assembler.emit({Opcode::ret, 4});
  assembler.align(16);
  assembler.bind(far);
  assembler.jump(start);
  uint32_t first = 1, second = 2;
  pool.add(std::as_bytes(std::span(&first, 1)));
  int32_t offset = pool.add(std::as_bytes(std::span(&second, 1)));
  EXPECT_EQ(pool.add(std::as_bytes(std::span(&second, 1))), offset);
  assembler.emit({.opcode = Opcode::cmp_imm, .width = 4, .memory = true, .address = {kConstantPool, offset}});

  std::vector<std::string> lines = disassemble(assembler.finish(pool));
  if (lines.empty()) GTEST_SKIP() << "needs an objdump that knows x86";
  EXPECT_EQ(lines[0], "je0x8");
  EXPECT_EQ(lines[1], "ja0x90");
  EXPECT_EQ(lines[2], "call0x90");
  EXPECT_EQ(lines[133], "nop");
  EXPECT_EQ(lines[134], "jmp0x0");
  EXPECT_EQ(lines[135], "cmpdwordptr[rip+0x28],0x0#0xc4");
}

}  // namespace
}  // namespace tessera::x86
