// Modules past each limit, and malformed ones, are refused quickly, with a message that names the cause. All
// are compiled on a small stack, under a cap on memory and time.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/resource.h>

#include <ctime>
#include <spirv-tools/libspirv.hpp>

#include "compiler/size_limits.h"
#include "tessera/compiler.h"
#include "util/function_ref.h"
#include "util/text.h"

namespace tessera {
namespace {

// Unoptimised and sanitized builds have far larger frames.
#if defined(__OPTIMIZE__) && !defined(TESSERA_SANITIZED)
constexpr size_t kStackBytes = 512 << 10;
constexpr double kSeconds = 10;
#else
constexpr size_t kStackBytes = 8 << 20;
constexpr double kSeconds = 100;
#endif
constexpr long kMemoryKilobytes = 1 << 20;

std::vector<uint32_t> assemble(std::string_view declarations, std::string_view body,
                               std::string_view functions = "",
                               std::string_view modes = "OpExecutionMode %main LocalSize 64 1 1") {
  const std::string text = concat(R"(OpCapability Shader
      OpMemoryModel Logical GLSL450
      OpEntryPoint GLCompute %main "main"
      )",
                                  modes, R"(
      OpDecorate %index BuiltIn LocalInvocationIndex
      OpDecorate %Block Block
      OpMemberDecorate %Block 0 Offset 0
      OpDecorate %buffer DescriptorSet 0
      OpDecorate %buffer Binding 0
      %void = OpTypeVoid
      %function = OpTypeFunction %void
      %bool = OpTypeBool
      %uint = OpTypeInt 32 0
      %float = OpTypeFloat 32
      %zero = OpConstant %uint 0
      %one = OpConstant %uint 1
      %Block = OpTypeStruct %uint
      %block_pointer = OpTypePointer StorageBuffer %Block
      %uint_pointer = OpTypePointer StorageBuffer %uint
      %input_pointer = OpTypePointer Input %uint
      %private_uint = OpTypePointer Private %uint
      %buffer = OpVariable %block_pointer StorageBuffer
      %index = OpVariable %input_pointer Input
      )",
                                  declarations, R"(
      %main = OpFunction %void None %function
      %entry = OpLabel
      %id = OpLoad %uint %index
      %out = OpAccessChain %uint_pointer %buffer %zero
      )",
                                  body, "\nOpReturn\nOpFunctionEnd\n", functions);
  std::vector<uint32_t> words;
  EXPECT_TRUE(spvtools::SpirvTools(SPV_ENV_VULKAN_1_3).Assemble(text, &words));
  return words;
}

std::string repeat(uint32_t count, FunctionRef<std::string(uint32_t)> line) {
  std::string text;
  for (uint32_t i = 0; i < count; ++i) text += line(i) + '\n';
  return text;
}

long peak_kilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// The error's message, or "compiled".
std::string outcome(const std::vector<uint32_t>& words, Isa isa = Isa::avx2) {
  std::string message = "compiled";
  auto work = [&] {
    try {
      compile(words, {.target = {isa, 0, matrix_shapes(isa)}});
    } catch (const CompileError& error) {
      message = error.what();
    }
  };
  auto run = [](void* argument) -> void* {
    (*static_cast<decltype(work)*>(argument))();
    return nullptr;
  };
  const std::clock_t start = std::clock();
  const long peak_before = peak_kilobytes();
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  EXPECT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_LT(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, kSeconds);
  EXPECT_LT(peak_kilobytes() - peak_before, kMemoryKilobytes);
  return message;
}

void expect_refused(const std::vector<uint32_t>& words, std::initializer_list<std::string> parts) {
  const std::string message = outcome(words);
  for (const std::string& part : parts)
    EXPECT_NE(message.find(part), message.npos) << part << " is not in: " << message;
}

void expect_compiled(const std::vector<uint32_t>& words) {
  for (Isa isa : {Isa::avx2, Isa::sm90, Isa::interp}) EXPECT_EQ(outcome(words, isa), "compiled");
}

std::vector<uint32_t> nested_ifs(uint32_t depth) {
  return assemble("", repeat(depth, [](uint32_t i) {
                        return concat("%v", i, " = OpAtomicIAdd %uint %out %one %zero %id\n%c", i,
                                      " = OpULessThan %bool %id %v", i, "\nOpSelectionMerge %m", i,
                                      " None\nOpBranchConditional %c", i, " %t", i, " %m", i, "\n%t", i,
                                      " = OpLabel");
                      }) + repeat(depth, [&](uint32_t i) {
                        return concat("OpBranch %m", depth - 1 - i, "\n%m", depth - 1 - i,
                                      " = OpLabel\nOpStore %out %id");
                      }));
}

std::vector<uint32_t> nested_loops(uint32_t depth) {
  return assemble("", repeat(depth, [](uint32_t i) {
                        return concat("OpBranch %h", i, "\n%h", i, " = OpLabel\nOpLoopMerge %m", i, " %l", i,
                                      " None\nOpBranch %b", i, "\n%b", i, " = OpLabel");
                      }) + repeat(depth, [&](uint32_t level) {
                        const uint32_t i = depth - 1 - level;
                        return concat("OpBranch %l", i, "\n%l", i, " = OpLabel\n%v", i,
                                      " = OpAtomicIAdd %uint %out %one %zero %id\n%c", i,
                                      " = OpULessThan %bool %v", i, " %id\nOpBranchConditional %c", i, " %h",
                                      i, " %m", i, "\n%m", i, " = OpLabel");
                      }));
}

// Each function calls the next `calls` times.
std::vector<uint32_t> call_chain(uint32_t length, uint32_t calls, bool loops_back = false) {
  return assemble("", "%r = OpFunctionCall %void %f0", repeat(length, [&](uint32_t i) {
                    const bool is_last = i + 1 == length;
                    auto call = [&](uint32_t k) {
                      return concat("%r", i, "_", k, " = OpFunctionCall %void %f", is_last ? 0 : i + 1);
                    };
                    return concat("%f", i, " = OpFunction %void None %function\n%e", i, " = OpLabel\n%p", i,
                                  " = OpAccessChain %uint_pointer %buffer %zero\nOpStore %p", i, " %one\n",
                                  repeat(is_last && !loops_back ? 0 : calls, call),
                                  "OpReturn\nOpFunctionEnd");
                  }));
}

std::vector<uint32_t> private_array(uint32_t length) {
  return assemble(concat("%length = OpConstant %uint ", length, R"(
                         %Array = OpTypeArray %uint %length
                         %private_array = OpTypePointer Private %Array
                         %null = OpConstantNull %Array
                         %array = OpVariable %private_array Private %null)"),
                  R"(%own = OpAccessChain %private_uint %array %id
                     OpStore %own %id
                     %which = OpLoad %uint %out
                     %other = OpAccessChain %private_uint %array %which
                     %value = OpLoad %uint %other
                     OpStore %out %value)");
}

TEST(Limits, ModuleSizeAndIdBound) {
  std::vector<uint32_t> words = assemble("", "");
  words[3] = kMaxIdBound;
  expect_compiled(words);
  words[3] = kMaxIdBound + 1;
  expect_refused(words, {"ID bound", concat("limit of ", kMaxIdBound)});
  words.resize(kMaxModuleBytes / 4 + 1);
  expect_refused(words, {"module's size", concat("limit of ", kMaxModuleBytes)});
}

TEST(Limits, Nesting) {
  expect_compiled(nested_ifs(kMaxNesting));
  expect_compiled(nested_loops(kMaxNesting - 1));
  expect_compiled(call_chain(kMaxNesting, 1));
  for (const auto& words : {nested_ifs(20'000), nested_loops(kMaxNesting + 1), call_chain(20'000, 1)}) {
    expect_refused(words, {"nest", concat("limit of ", kMaxNesting)});
  }
  const std::string types =
      repeat(kMaxNesting + 1, [](uint32_t i) { return concat("%t", i + 1, " = OpTypeStruct %t", i); });
  expect_refused(assemble("%t0 = OpTypeInt 32 1\n" + types, ""),
                 {"OpTypeStruct", concat("limit of ", kMaxNesting)});
}

TEST(Limits, ALongSwitchDoesNotNest) {
  constexpr uint32_t kCases = 1000;
  expect_compiled(assemble("", concat("OpSelectionMerge %merge None\nOpSwitch %id %merge ",
                                      repeat(kCases, [](uint32_t i) { return concat(i, " %case", i); }),
                                      repeat(kCases,
                                             [](uint32_t i) {
                                               return concat("%case", i,
                                                             " = OpLabel\nOpStore %out %id\nOpBranch ",
                                                             i % 2 == 0 ? concat("%case", i + 1) : "%merge");
                                             }),
                                      "%merge = OpLabel")));
}

TEST(Limits, InlinedSize) {
  expect_refused(call_chain(60, 2), {"inlined size", concat("limit of ", kMaxInstructions)});
  expect_refused(call_chain(3, 1, true), {"OpFunction", "recursion"});
}

TEST(Limits, HugeComposites) {
  const std::string types =
      repeat(40, [](uint32_t i) { return concat("%t", i + 1, " = OpTypeStruct %t", i, " %t", i); });
  expect_refused(assemble("%t0 = OpTypeSampler\n" + types + "%null = OpConstantNull %t40", ""),
                 {"OpConstantNull", concat("limit of ", kMaxInstructions)});
}

TEST(Limits, PrivateMemory) {
  expect_compiled(private_array(16'384));
  expect_refused(private_array(kMaxVariableBytes / 4), {"variables take", "limit of"});
  expect_refused(private_array(1U << 31), {"variable's size", concat("limit of ", kMaxVariableBytes)});
}

TEST(Limits, WorkgroupSize) {
  for (const char* size : {"0 1 1", "1025 1 1", "65536 65536 1"}) {
    expect_refused(assemble("", "", "", concat("OpExecutionMode %main LocalSize ", size)),
                   {"workgroup size", "1024"});
  }
}

TEST(Malformed, TheMessageNamesTheInstruction) {
  expect_refused(assemble("", "%x = OpFAdd %float %id %id"), {"OpFAdd", "wrong type"});
  expect_refused(assemble("", "%x = OpIAdd %float %id %id"), {"OpIAdd", "result type"});
  expect_refused(assemble("", "%x = OpIAdd %uint %id %nowhere"), {"OpIAdd", "is not defined"});
  expect_refused(assemble("", "%x = OpAccessChain %uint_pointer %buffer %one"),
                 {"OpAccessChain", "no such member"});
  expect_refused(assemble("", "%x = OpDPdx %float %id"), {"OpDPdx", "not supported"});
  expect_refused(assemble("", "OpBranch %entry\n%after = OpLabel"), {"OpLabel", "not structured"});
  expect_refused(assemble("", "", "", "OpExecutionMode %main DenormFlushToZero 32"),
                 {"DenormFlushToZero", "not supported"});
}

// glslang writes this with -gVS.
TEST(Malformed, DebugInformationMayFollowABlocksEnd) {
  expect_compiled(assemble(R"(%debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100")",
                           "OpBranch %next\n%none = OpExtInst %void %debug DebugNoScope\n%next = OpLabel"));
}

TEST(Malformed, EveryTruncationIsRefused) {
  const std::vector<uint32_t> words = assemble("", "OpStore %out %id");
  for (auto end = words.begin(); end != words.end(); ++end)
    EXPECT_NE(outcome({words.begin(), end}), "compiled");
}

}  // namespace
}  // namespace tessera
