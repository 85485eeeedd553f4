// The shading language: control flow, composites, pointers, tables and built-in functions.
#include <algorithm>
#include <bit>
#include <numeric>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

constexpr uint32_t kCount = 64;

// Checks `uint f(uint x)`, which `functions` defines, against its twin on 0 to 63.
void expect_function(std::string_view functions, const std::function<uint32_t(uint32_t)>& twin,
                     const RunOptions& options = {}) {
  std::vector<uint32_t> values(kCount), expected(kCount);
  std::iota(values.begin(), values.end(), 0);
  std::ranges::transform(values, expected.begin(), twin);
  run(concat("layout(local_size_x = 64) in; BUFFER(0, uint, values);\n", functions,
             "\nvoid main() { values[ID] = f(values[ID]); }"),
      {values}, options);
  expect_equal(values, expected);
}

// The same text is the GLSL and its twin in C++.
#define EXPECT_SAME_IN_CPP(...)                                                     \
  expect_function("uint f(uint x) {" #__VA_ARGS__ "}", [](uint32_t x) -> uint32_t { \
    using uint = uint32_t;                                                          \
    __VA_ARGS__                                                                     \
  })

CASE("language.control.switch_falls_through") {
  expect_function(R"(uint f(uint x) {
                       uint r = 0;
                       switch (x % 8) {
                         case 5: r += 1;
                         default: r += 10;
                         case 1: r += 100; if (x > 30) break;
                         case 2: case 3: r += 1000; break;
                         case 7: return 7;
                         case 6: break;
                       }
                       return r + 20000;
                     })",
                  [](uint32_t x) {
                    const uint32_t tail = x > 30 ? 20100 : 21100;
                    const uint32_t results[] = {tail + 10, tail,      21000, 21000,
                                                tail + 10, tail + 11, 20000, 7};
                    return results[x % 8];
                  });
}

CASE("language.control.jumps_from_any_depth") {
  EXPECT_SAME_IN_CPP(uint sum = 0; for (uint i = 0; i < x; ++i) {
    switch (i % 5) {
      case 0: continue;
      case 1:
        for (uint j = 0;; ++j) {
          if (j * i > 150) return sum;
          if (j == i) break;
          if ((j & 1) == 0) continue;
          sum += j;
        }
        break;
      default: sum ^= i;
    }
    do {
      sum = sum * 3 + 1;
    } while (sum % 4 != 0 && (++sum) % 3 != 0);
  } return sum + 1;);
}

CASE("language.control.no_loop_is_cut_short") {
  EXPECT_SAME_IN_CPP(uint state = x; for (uint i = 0; i < (x == 63 ? 70000 : x); ++i) state = state * 5 + 1;
                     return state;);
}

CASE("language.integers.division_by_constants_and_variables") {
  EXPECT_SAME_IN_CPP(uint big = x * 0x9e3779b9u;
                     return big / 7 + big % 1000 + big / (x + 1) + uint(int(big) / -3) + x / 5;);
}

CASE("language.integers.division_does_not_trap") {
  std::vector<int32_t> values{INT32_MIN, -1, 0, 0};
  run(R"(BUFFER(0, int, v);
         void main() { v[2] = v[0] / v[1] + v[0] % v[2] + int(uint(v[0]) / uint(v[2])) + v[0] / 0; v[3] = 1; })",
      {values});
  EXPECT_EQ(values[3], 1);
}

CASE("language.integers.narrow_and_wide") {
  expect_function(R"(uint f(uint x) {
                       int8_t small = int8_t(x * 7) >> 1;
                       uint16_t wrapped = uint16_t(x * 3000) * uint16_t(9) / uint16_t(x + 1);
                       uint64_t wide = uint64_t(x) * 0x123456789abcdeful;
                       return uint(int(small)) + uint(wrapped) + uint(wide % 1000003ul) + uint(wide / uint64_t(x + 3) >> 20);
                     })",
                  [](uint32_t x) {
                    const uint64_t wide = x * uint64_t{0x123456789abcdef};
                    return static_cast<uint32_t>((static_cast<int8_t>(x * 7) >> 1) +
                                                 (x * 27000 & 0xffff) / (x + 1) + wide % 1000003 +
                                                 (wide / (x + 3) >> 20));
                  });
}

CASE("language.integers.bits") {
  expect_function(R"(uint f(uint x) {
                       uint carry, high, low, word = x * 0x9e3779b9u;
                       uint sum = uaddCarry(word, 0x80000000u, carry);
                       umulExtended(word, word, high, low);
                       return sum + carry + high + bitCount(word) + findMSB(x) + findLSB(x) +
                              bitfieldExtract(word, 3, int(x % 29)) + (bitfieldReverse(x) >> 31);
                     })",
                  [](uint32_t x) {
                    const uint32_t word = x * 0x9e3779b9;
                    return static_cast<uint32_t>(word + 0x80000000 + (word >> 31) +
                                                 (uint64_t{word} * word >> 32) + std::popcount(word) +
                                                 std::bit_width(x) - 1 + (x ? std::countr_zero(x) : -1) +
                                                 (word >> 3 & ((1U << x % 29) - 1)) + (x & 1));
                  });
}

CASE("language.constants.specialization_operations") {
  expect_function(R"(layout(constant_id = 0) const int kA = 1;
                     layout(constant_id = 1) const bool kB = false;
                     const ivec2 kPair = ivec2(kA, 3) * 2;
                     const int kSize = kB ? kPair.x / 4 + kPair.y : 1;
                     uint f(uint x) {
                       uint items[kSize];
                       for (int i = 0; i < kSize; ++i) items[i] = i * i;
                       return items[x % kSize] + uint(-kA >> 1);
                     })",
                  [](uint32_t x) { return x % 11 * (x % 11) - 5; }, {.specializations = {10, 1}});
}

CASE("language.constants.tables") {
  std::string table;
  for (uint32_t i = 0; i < 700; ++i) table += concat(i ? ", " : "", "uvec2(", i * i, ", ", i, ")");
  expect_function(concat("const uvec2 kTable[] = {", table, R"(};
                         uint changed[] = {1, 2, 3, 4, 5, 6};
                         const bool kFlags[] = {true, false, false, true, false};
                         uint f(uint x) {
                           changed[x % 6] = 50;
                           uvec2 copy[700] = kTable;
                           copy[x].y = 9;
                           uint sum = 0;
                           for (int i = 3; i < 6; ++i) sum += kTable[i].x - kTable[i].y;
                           return sum + kTable[x * 11].x + changed[2] + copy[5].y + (kFlags[x % 5] ? 1000 : 0);
                         })"),
                  [](uint32_t x) {
                    return 38 + 121 * x * x + (x % 6 == 2 ? 50 : 3) + (x == 5 ? 9 : 5) +
                           (x % 5 % 3 == 0 ? 1000 : 0);
                  });
}

CASE("language.composites.large_arrays_are_copied_by_value") {
  expect_function(R"(struct Big { uint head; uint items[600]; };
                     uint spoil(Big big, uint x) { big.items[x] = 0; return big.items[x + 1] + big.head; }
                     uint f(uint x) {
                       Big a;
                       a.head = 7;
                       for (uint i = 0; i < 600; ++i) a.items[i] = i + x;
                       Big b = a;
                       a.items[599] = 1;
                       return spoil(b, x) + b.items[x] + b.items[599] + a.items[599];
                     })",
                  [](uint32_t x) { return (2 * x + 8) + 2 * x + (599 + x) + 1; });
}

CASE("language.matrices.row_major_and_inverse") {
  std::vector<float> data{1, 2, 3, 0, 4, 5, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  run(R"(layout(binding = 0, std430) buffer Data { layout(row_major) mat3x2 m; vec2 product; vec2 column; mat2 inverted; };
         void main() {
           product = m * vec3(1, 10, 100);
           column = m[ID + 1];
           inverted = inverse(mat2(m[0], m[2] + vec2(0, 4)));
           m[2][0] = determinant(m * transpose(m));
         })",
      {data});
  expect_near(data, {1, 2, 54, 0, 4, 5, 6, 0, 321, 654, 2, 5, -5, 2, 1.5, -0.5}, 1e-5);
}

CASE("language.floats.specials") {
  std::vector<float> values{NAN, HUGE_VALF, -2.5f, 0, 0, 0, 0, 0};
  run(R"(BUFFER(0, float, v);
         void main() {
           int exponent;
           float whole;
           v[3] = float(isnan(v[0])) + 2 * float(isinf(v[1])) + 4 * float(v[0] < 1) + 8 * float(v[0] != v[0]);
           v[4] = exp(-v[1]);
           v[5] = frexp(v[2], exponent) + 10 * exponent;
           v[6] = modf(v[2], whole) + 10 * whole;
           v[7] = unpackHalf2x16(packHalf2x16(vec2(0, v[2]))).y + unpackUnorm4x8(packUnorm4x8(vec4(-v[2]))).z;
         })",
      {values});
  expect_near(values, {NAN, HUGE_VALF, -2.5f, 11, 0, 19.375f, -20.5f, -1.5f}, 1e-6);
}

CASE("language.floats.conversion_to_unsigned_saturates") {
  const std::vector<float> reals{-3e9f, -2, 3e9f, 1e20f};
  std::vector<uint32_t> words(4);
  run(R"(layout(local_size_x = 4) in;
         BUFFER(0, float, reals);
         BUFFER(1, uint, words);
         void main() { words[ID] = uint(reals[ID]); })",
      {reals, words});
  expect_equal(words, {0, 0, 3'000'000'000, UINT32_MAX});
}

CASE("language.memory.float_atomics") {
  std::vector<float> values{0, 100, -100, NAN};
  run(R"(layout(local_size_x = 64) in;
         BUFFER(0, float, v);
         shared float sum;
         void main() {
           if (ID == 0) sum = 0;
           barrier();
           atomicAdd(sum, float(ID));
           atomicMin(v[1], 30.0 - ID);
           atomicMax(v[2], ID % 2 == 0 ? 30.0 - ID : v[3]);
           barrier();
           if (ID < 2) atomicAdd(v[0], sum);
         })",
      {values});
  expect_equal(values, {4032, -33, 30, NAN});
}

CASE("language.memory.shared_blocks_alias") {
  expect_function(R"(shared Words { uint words[64]; } a;
                     shared Halves { uint16_t halves[128]; } b;
                     uint f(uint x) {
                       b.halves[2 * x] = uint16_t(1);
                       b.halves[2 * x + 1] = uint16_t(x);
                       barrier();
                       return a.words[63 - x];
                     })",
                  [](uint32_t x) { return (63 - x) << 16 | 1; });
}

CASE("language.memory.shared_variables_start_at_zero") {
  std::vector<uint32_t> values(8, 9);
  run(R"(BUFFER(0, uint, values);
         shared uint8_t bytes[5] = {};
         void main() { values[ID] = uint(bytes[ID % 5]); for (int i = 0; i < 5; ++i) bytes[i] = uint8_t(7); })",
      {values}, {.groups = {8}});
  expect_equal(values, std::vector<uint32_t>(8, 0));
}

// What optimisers write, and glslang does not. `body` maps %x to %result.
void expect_assembly(std::string_view body, const std::function<uint32_t(uint32_t)>& twin) {
  std::vector<uint32_t> values(kCount), expected(kCount);
  std::iota(values.begin(), values.end(), 0);
  std::ranges::transform(values, expected.begin(), twin);
  run(concat(R"(OpCapability Shader
                OpCapability VariablePointers
                OpCapability Int64
                OpCapability SignedZeroInfNanPreserve
                %glsl = OpExtInstImport "GLSL.std.450"
                OpMemoryModel Logical GLSL450
                OpEntryPoint GLCompute %main "main" %buffer %index %first %second
                OpExecutionMode %main LocalSize 64 1 1
                OpExecutionMode %main SignedZeroInfNanPreserve 32
                OpDecorate %index BuiltIn LocalInvocationIndex
                OpDecorate %Words ArrayStride 4
                OpDecorate %Block Block
                OpMemberDecorate %Block 0 Offset 0
                OpDecorate %buffer DescriptorSet 0
                OpDecorate %buffer Binding 0
                %void = OpTypeVoid
                %function = OpTypeFunction %void
                %bool = OpTypeBool
                %uint = OpTypeInt 32 0
                %c0 = OpConstant %uint 0
                %c1 = OpConstant %uint 1
                %c9 = OpConstant %uint 9
                %c31 = OpConstant %uint 31
                %float = OpTypeFloat 32
                %long = OpTypeInt 64 1
                %far_down = OpConstant %long -4294967296
                %Words = OpTypeRuntimeArray %uint
                %Block = OpTypeStruct %Words
                %block_pointer = OpTypePointer StorageBuffer %Block
                %uint_pointer = OpTypePointer StorageBuffer %uint
                %shared_pointer = OpTypePointer Workgroup %uint
                %input_pointer = OpTypePointer Input %uint
                %null = OpConstantNull %shared_pointer
                %buffer = OpVariable %block_pointer StorageBuffer
                %index = OpVariable %input_pointer Input
                %first = OpVariable %shared_pointer Workgroup
                %second = OpVariable %shared_pointer Workgroup
                %main = OpFunction %void None %function
                %entry = OpLabel
                %id = OpLoad %uint %index
                %own = OpAccessChain %uint_pointer %buffer %c0 %id
                %x = OpLoad %uint %own
             )",
             body, "\nOpStore %own %result\nOpReturn\nOpFunctionEnd"),
      {values});
  expect_equal(values, expected);
}

CASE("language.assembly.phis_swap_and_values_leave_their_loop") {
  expect_assembly(R"(OpBranch %header
                     %header = OpLabel
                     %a = OpPhi %uint %c1 %entry %b %header
                     %b = OpPhi %uint %c9 %entry %a %header
                     %i = OpPhi %uint %c0 %entry %next %header
                     %next = OpIAdd %uint %i %c1
                     %scaled = OpIMul %uint %a %next
                     %again = OpULessThan %bool %i %x
                     OpLoopMerge %merge %header None
                     OpBranchConditional %again %header %merge
                     %merge = OpLabel
                     %result = OpIAdd %uint %scaled %b)",
                  [](uint32_t x) { return x % 2 == 0 ? x + 10 : 9 * (x + 1) + 1; });
}

CASE("language.assembly.switch_in_any_order_with_phis") {
  expect_assembly(R"(OpSelectionMerge %merge None
                     OpSwitch %x %default 3 %merge 1 %one 2 %two
                     %two = OpLabel
                     %in_two = OpPhi %uint %c1 %entry %in_default %default
                     OpBranch %merge
                     %default = OpLabel
                     %in_default = OpPhi %uint %x %entry %c9 %one
                     OpBranch %two
                     %one = OpLabel
                     OpBranch %default
                     %merge = OpLabel
                     %result = OpPhi %uint %c0 %entry %in_two %two)",
                  [](uint32_t x) {
                    return x == 1 ? 9 : x == 2 ? 1 : x == 3 ? 0 : x;
                  });
}

CASE("language.assembly.variable_pointers") {
  expect_assembly(R"(OpStore %first %c1
                     OpStore %second %c9
                     %is_low = OpULessThan %bool %x %c9
                     %chosen = OpSelect %shared_pointer %is_low %first %second
                     %is_null = OpPtrEqual %bool %chosen %null
                     %loaded = OpLoad %uint %chosen
                     %result = OpSelect %uint %is_null %c0 %loaded)",
                  [](uint32_t x) { return x < 9 ? 1 : 9; });
}

CASE("language.assembly.negative_zero_is_less_when_zeros_matter") {
  expect_assembly(R"(%sign = OpShiftLeftLogical %uint %x %c31
                     %zero = OpBitcast %float %sign
                     %other = OpFNegate %float %zero
                     %least = OpExtInst %float %glsl FMin %zero %other
                     %greatest = OpExtInst %float %glsl NMax %zero %other
                     %low = OpBitcast %uint %least
                     %high = OpBitcast %uint %greatest
                     %flag = OpShiftRightLogical %uint %high %c31
                     %result = OpIAdd %uint %low %flag)",
                  [](uint32_t) { return 0x80000000; });
}

CASE("language.assembly.a_wide_exponent_is_not_truncated") {
  expect_assembly(R"(%real = OpConvertUToF %float %x
                     %scaled = OpExtInst %float %glsl Ldexp %real %far_down
                     %result = OpConvertFToU %uint %scaled)",
                  [](uint32_t) { return 0; });
}

CASE("language.assembly.untyped_pointers") {
  device().require("shaderUntypedPointers");
  std::vector<uint32_t> values{0x40400000, 0, 0, 0};
  run(R"(OpCapability Shader
         OpCapability UntypedPointersKHR
         OpExtension "SPV_KHR_untyped_pointers"
         OpMemoryModel Logical GLSL450
         OpEntryPoint GLCompute %main "main" %buffer
         OpExecutionMode %main LocalSize 1 1 1
         OpDecorate %Words ArrayStride 4
         OpDecorate %Block Block
         OpMemberDecorate %Block 0 Offset 0
         OpDecorate %buffer DescriptorSet 0
         OpDecorate %buffer Binding 0
         %void = OpTypeVoid
         %function = OpTypeFunction %void
         %uint = OpTypeInt 32 0
         %float = OpTypeFloat 32
         %c0 = OpConstant %uint 0
         %c1 = OpConstant %uint 1
         %c2 = OpConstant %uint 2
         %c8 = OpConstant %uint 8
         %Words = OpTypeRuntimeArray %uint
         %Block = OpTypeStruct %Words
         %pointer = OpTypeUntypedPointerKHR StorageBuffer
         %buffer = OpUntypedVariableKHR %pointer StorageBuffer %Block
         %main = OpFunction %void None %function
         %entry = OpLabel
         %three = OpLoad %float %buffer
         %whole = OpConvertFToU %uint %three
         %length = OpUntypedArrayLengthKHR %uint %Block %buffer 0
         %product = OpIMul %uint %whole %length
         %at1 = OpUntypedAccessChainKHR %pointer %Block %buffer %c0 %c1
         %at2 = OpUntypedAccessChainKHR %pointer %Block %buffer %c0 %c2
         OpStore %at1 %product
         OpCopyMemorySized %at2 %buffer %c8
         OpReturn
         OpFunctionEnd)",
      {values});
  expect_equal(values, {0x40400000, 12, 0x40400000, 12});
}

}  // namespace
}  // namespace tessera::conformance
