// Checks every form and modifier of the SM90 table against the decoder and against nvdisasm.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "compiler/sm90/table.h"
#include "unit/sm90_instructions.h"
#include "util/text.h"

namespace tessera::sm90 {
namespace {

std::vector<std::string> run_nvdisasm(const std::vector<Word>& code) {
  std::string path = testing::TempDir() + "tessera-sm90-XXXXXX";
  const int file = mkstemp(path.data());
  EXPECT_GT(write(file, code.data(), code.size() * sizeof(Word)), 0);
  close(file);
  FILE* output = popen(concat("nvdisasm -b SM90a '", path, "'").c_str(), "r");
  std::vector<std::string> lines;
  for (char buffer[512]; std::fgets(buffer, sizeof buffer, output) != nullptr;) {
    const std::string line = buffer;
    const size_t start = line.find("*/");
    if (start == std::string::npos) continue;
    const size_t first = line.find_first_not_of(' ', start + 2);
    lines.push_back(line.substr(first, line.find_last_not_of(" ;\n") + 1 - first));
  }
  pclose(output);
  unlink(path.c_str());
  return lines;
}

// nvdisasm is not consistent in its spaces, or in where it closes an absolute value.
std::string normalize(const std::string& line) {
  std::string text;
  bool absolute = false;
  for (const char c : line) {
    if (c == '|') absolute = !absolute;
    if (c != ' ' && (c != '|' || absolute)) text += c;
  }
  return text;
}

TEST(Sm90Encoding, DecodingUndoesEncoding) {
  for (Instruction instruction : RandomInstructions().all()) {
    instruction.control = {.stall = 5, .yield = false, .write_scoreboard = 2, .wait = 0x21, .reuse = 1};
    EXPECT_TRUE(decode(encode(instruction)) == instruction) << to_string(instruction);
  }
}

TEST(Sm90Encoding, UnknownBitsDoNotDecode) { EXPECT_FALSE(decode({~uint64_t{0}, ~uint64_t{0}})); }

TEST(Sm90Encoding, AgreesWithNvdisasm) {
  if (std::system("nvdisasm --version >/dev/null 2>&1") != 0) GTEST_SKIP() << "needs nvdisasm";
  const std::vector<Instruction> instructions = RandomInstructions().all();
  std::vector<Word> code;
  for (const Instruction& instruction : instructions) code.push_back(encode(instruction));
  const std::vector<std::string> lines = run_nvdisasm(code);
  ASSERT_EQ(lines.size(), instructions.size());
  for (uint32_t i = 0; i < lines.size(); ++i) {
    EXPECT_EQ(normalize(to_string(instructions[i], i * kInstructionBytes)), normalize(lines[i]));
  }
}

}  // namespace
}  // namespace tessera::sm90
