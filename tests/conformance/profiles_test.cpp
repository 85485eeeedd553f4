// What applications and shaders see under TESSERA_PROFILE.
#include <algorithm>
#include <numeric>
#include <set>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

// Each invocation's elements of a matrix that holds 0, 1, 2 and so on by rows.
std::vector<std::vector<int>> held_elements(std::string_view use, uint32_t rows, uint32_t columns,
                                            uint32_t size) {
  std::vector<double> numbers(size_t{rows} * columns);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<int> held(size_t{size} * 64, -1);
  run(concat(R"(layout(local_size_x_id = 0) in;
                BUFFER(0, float16_t, numbers);
                BUFFER(1, int, held);
                void main() {
                  coopmat<float16_t, gl_ScopeSubgroup, )",
             rows, ", ", columns, ", gl_MatrixUse", use, R"(> matrix;
                  coopMatLoad(matrix, numbers, 0, )",
             columns, R"(, gl_CooperativeMatrixLayoutRowMajor);
                  for (int i = 0; i < matrix.length(); ++i) held[ID * 64 + i] = int(matrix[i]);
                })"),
      {kF16.pack(numbers), held}, {.specializations = {size}, .subgroup_size = size});
  std::vector<std::vector<int>> lists(size);
  for (size_t i = 0; i < held.size(); ++i) {
    if (held[i] >= 0) lists[i / 64].push_back(held[i]);
  }
  return lists;
}

void expect_refusal(std::string_view source, std::string_view word) {
  ignore_validation_errors();
  const std::vector<uint32_t> spirv = to_spirv(source);
  // Past the client's own test of capabilities, which would skip the case.
  const VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                      spirv.size() * 4, spirv.data()};
  const Buffer buffer(device(), 1024);
  const Descriptor descriptor = buffer.storage();
  const Pipeline valid(device(), {to_spirv("void main() {}"), {&descriptor, 1}});
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   &code,
                                                   0,
                                                   VK_SHADER_STAGE_COMPUTE_BIT,
                                                   {},
                                                   "main"},
                                         .layout = valid.layout()};
  VkPipeline pipeline{};
  EXPECT_NE(vkCreateComputePipelines(device().handle(), {}, 1, &info, nullptr, &pipeline), VK_SUCCESS);
  EXPECT_NE(testing::PrintToString(take_messages()).find(word), std::string::npos);
}

// Doubles A and adds 1 to the product, an element at a time, so that each matrix goes through its layout.
void check_multiply(const Multiply& shape, uint32_t subgroup_size) {
  const ElementType &input = *find_element_type(shape.a), &sum = *find_element_type(shape.c);
  const auto small_numbers = [](uint32_t count, uint32_t seed) {
    const std::vector<int> numbers = random_values<int>(count, 0, 3, seed);
    return std::vector<double>(numbers.begin(), numbers.end());
  };
  const std::vector<double> a = small_numbers(shape.m * shape.k, 1), b = small_numbers(shape.k * shape.n, 2);
  std::vector<double> expected(size_t{shape.m} * shape.n, 1);
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < shape.k; ++k)
      expected[i] += 2 * a[i / shape.n * shape.k + k] * b[k * shape.n + i % shape.n];
  }
  std::vector<std::byte> result(expected.size() * sum.bytes);
  run(concat("#define INPUT ", input.glsl, "\n#define SUM ", sum.glsl, "\nconst uint M = ", shape.m,
             ", N = ", shape.n, ", K = ", shape.k, R"(;
         layout(local_size_x_id = 0) in;
         BUFFER(0, INPUT, as);
         BUFFER(1, INPUT, bs);
         BUFFER(2, SUM, result);
         void main() {
           coopmat<INPUT, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a;
           coopmat<INPUT, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b, copy;
           coopMatLoad(a, as, 0, K, gl_CooperativeMatrixLayoutRowMajor);
           coopMatLoad(b, bs, 0, N, gl_CooperativeMatrixLayoutRowMajor);
           for (int i = 0; i < a.length(); ++i) a[i] = INPUT(2 * float(a[i]));
           for (int i = 0; i < b.length(); ++i) copy[i] = b[i];
           #define SUMS coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
           SUMS sums = coopMatMulAdd(a, copy, SUMS(0));
           for (int i = 0; i < sums.length(); ++i) sums[i] += SUM(1);
           coopMatStore(sums, result, 0, N, gl_CooperativeMatrixLayoutRowMajor);
         })"),
      {input.pack(a), input.pack(b), result},
      {.specializations = {subgroup_size}, .subgroup_size = subgroup_size});
  expect_equal(sum.unpack(result), expected);
}

void check_multiplies(const std::string& profile) {
  const ScopedSettings settings({"TESSERA_PROFILE=" + profile, "TESSERA_CHECK=1"});
  const Capabilities& offered = device().capabilities();
  ASSERT_FALSE(offered.multiplies.empty());
  for (const Multiply& shape : offered.multiplies) {
    if (shape.flexible || shape.saturating || shape.a != shape.b) continue;
    for (uint32_t size = offered.vulkan13.minSubgroupSize; size <= offered.vulkan13.maxSubgroupSize;
         size *= 2) {
      SCOPED_TRACE(
          concat(shape.m, 'x', shape.n, 'x', shape.k, ' ', find_element_type(shape.a)->name, " on ", size));
      check_multiply(shape, size);
    }
  }
  EXPECT_EQ(take_messages(), std::vector<std::string>{});
}

CASES {
  for (const std::string profile :
       {"nvidia", "amd-rdna3", "amd-rdna4", "intel-xe", "intel-xe2", "lavapipe"}) {
    std::string name = "profiles.multiplies." + profile;
    std::ranges::replace(name, '-', '_');
    add_case(name, [=] { check_multiplies(profile); });
  }
}

CASE("profiles.properties.amd") {
  const ScopedSettings settings({"TESSERA_PROFILE= AMD-RDNA3 "});
  const Capabilities& amd = device().capabilities();
  EXPECT_TRUE(std::string_view(amd.properties.deviceName).starts_with("Tessera"));
  EXPECT_EQ(amd.properties.vendorID, 0x1002U);
  EXPECT_EQ(amd.properties.deviceType, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  EXPECT_EQ(amd.vulkan11.subgroupSize, 64U);
  EXPECT_TRUE(amd.has_subgroup_size(32) && !amd.has_subgroup_size(16));
  EXPECT_TRUE(amd.has(Multiply{16, 16, 16, kS8.component, kU8.component, kS32.component}));
  EXPECT_FALSE(amd.has(Multiply{16, 8, 16, kF16.component, kF16.component, kF32.component}));
  EXPECT_FALSE(amd.has("VK_NV_cooperative_matrix2"));
}

CASE("profiles.properties.multiprocessors") {
  const ScopedSettings settings({"TESSERA_PROFILE=nvidia"});
  std::vector<uint32_t> seen(2);
  run(R"(#extension GL_NV_shader_sm_builtins : require
         BUFFER(0, uint, seen);
         void main() { seen[0] = gl_SMCountNV; seen[1] = gl_WarpsPerSMNV; })",
      {seen});
  expect_equal(seen, {128, 48});
}

CASE("profiles.refused.mobile") {
  const ScopedSettings settings({"TESSERA_PROFILE=mobile"});
  expect_refusal("BUFFER(0, double, x); void main() { x[0] *= 3; }", "Float64");
  expect_refusal("BUFFER(0, uint, x); shared uint s[5000]; void main() { s[x[0]] = 1; x[1] = s[x[2]]; }",
                 "16384");
  expect_refusal("layout(local_size_z = 64, local_size_x = 32) in; void main() {}", "1024");
}

CASE("profiles.refused.shape") {
  const ScopedSettings settings({"TESSERA_PROFILE=intel-xe"});
  expect_refusal(R"(BUFFER(0, float, x);
      void main() { coopMatStore(coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(1), x, 0, 16, 0); })",
                 "nearest: 8x8x16");
}

CASE("profiles.layouts.nvidia") {
  const ScopedSettings settings({"TESSERA_PROFILE=nvidia"});
  EXPECT_EQ(held_elements("A", 16, 16, 32)[5], (std::vector{18, 19, 146, 147, 26, 27, 154, 155}));
  EXPECT_EQ(held_elements("B", 16, 8, 32)[5], (std::vector{17, 25, 81, 89}));
}

CASE("profiles.layouts.rdna3") {
  const ScopedSettings settings({"TESSERA_PROFILE=amd-rdna3"});
  const auto rows = held_elements("A", 16, 16, 32);
  EXPECT_EQ(rows[1].size(), 16U);
  EXPECT_EQ(rows[1][2], 18);
  EXPECT_EQ(rows[17], rows[1]);
  EXPECT_EQ(held_elements("Accumulator", 16, 16, 64)[17], (std::vector{17, 81, 145, 209}));
}

CASE("profiles.layouts.rdna4") {
  const ScopedSettings settings({"TESSERA_PROFILE=amd-rdna4"});
  EXPECT_EQ(held_elements("Accumulator", 16, 16, 64)[17], (std::vector{129, 145, 161, 177}));
}

CASE("profiles.scrambled.layouts_follow_the_seed") {
  const auto with_seed = [](int seed) {
    const ScopedSettings settings({concat("TESSERA_PROFILE=scrambled:", seed)});
    return held_elements("Accumulator", 16, 16, 32);
  };
  const auto first = with_seed(1);
  std::set<int> all;
  for (const std::vector<int>& list : first) all.insert(list.begin(), list.end());
  EXPECT_EQ(all.size(), 256U);
  EXPECT_EQ(first, with_seed(1));
  EXPECT_NE(first, with_seed(2));
}

// The twin finds each element's row by loading a matrix of row numbers.
CASE("profiles.scrambled.exposes_an_assumed_layout") {
  const ScopedSettings settings({"TESSERA_PROFILE=scrambled:1"});
  std::vector<float> rows(256), result(256);
  for (int i = 0; i < 256; ++i) rows[i] = static_cast<float>(i >> 4);
  const auto number_rows = [&](std::string_view row) {
    run(concat(R"(layout(local_size_x = 32) in;
                  BUFFER(0, float, rows);
                  BUFFER(1, float, result);
                  void main() {
                    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> known, numbered;
                    coopMatLoad(known, rows, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
                    for (int i = 0; i < numbered.length(); ++i) numbered[i] = )",
               row, R"(;
                    coopMatStore(numbered, result, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
                  })"),
        {rows, result});
    return result;
  };
  EXPECT_NE(number_rows("ID / 16 + 2 * i"), rows);
  EXPECT_EQ(number_rows("known[i]"), rows);
}

CASE("profiles.scrambled.poisons_and_reorders") {
  const ScopedSettings settings({"TESSERA_PROFILE=scrambled:7"});
  const Buffer fresh(device(), sizeof(float));
  EXPECT_TRUE(std::isnan(fresh.read<float>()[0]));

  std::vector<uint32_t> order(5);
  std::vector<float> unwritten(1);
  run(R"(layout(local_size_x = 128) in;
         BUFFER(0, uint, order);
         BUFFER(1, float, unwritten);
         shared float tile[3];
         void main() {
           if (subgroupElect()) order[atomicAdd(order[4], 1)] = gl_SubgroupID;
           if (ID == 0) unwritten[0] = tile[2];
         })",
      {order, unwritten});
  EXPECT_TRUE(std::isnan(unwritten[0]));
  EXPECT_NE(order[0], 0U);
  std::ranges::sort(order);
  expect_equal(order, {0, 1, 2, 3, 4});
}

}  // namespace
}  // namespace tessera::conformance
