// Shaders of other programs, and patterns from them that once went wrong.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "conformance/harness.h"
#include "util/float_formats.h"

namespace tessera::conformance {
namespace {

// From ncnn's padding layer: the lanes that are switched off would read before the buffer.
CASES {
  for (const uint32_t width : {4U, 16U}) {
    add_case(concat("client.padding.rows_of_", width), [=] {
      constexpr int kInner = 30, kOuter = 32;
      std::vector<uint32_t> inner(kInner * kInner), outer(kOuter * kOuter, 99), expected(outer.size());
      std::iota(inner.begin(), inner.end(), 1);
      for (int y = 0; y < kInner; ++y)
        std::copy_n(&inner[y * kInner], kInner, &expected[(y + 1) * kOuter + 1]);
      run(concat("layout(local_size_x = ", width, R"(, local_size_y = 4) in;
            BUFFER(0, uint, inner);
            BUFFER(1, uint, outer);
            layout(push_constant) uniform P { int pad, size, pitch; };
            void main() {
              ivec2 to = ivec2(gl_GlobalInvocationID.xy), from = to - pad;
              if (from.x >= 0 && from.x < size && from.y >= 0 && from.y < size) {
                outer[to.y * pitch + to.x] = inner[from.y * size + from.x];
              } else {
                outer[to.y * pitch + to.x] = 0;
              }
            })"),
          {inner, outer}, {.groups = {kOuter / width, kOuter / 4}, .push = {1, kInner, kOuter}});
      expect_equal(outer, expected);
    });
  }
}

std::vector<uint32_t> compile_slang(std::string_view source) {
  if (std::system("command -v slangc >/dev/null") != 0) throw NotSupported("slangc is not on PATH");
  const std::string stem = concat(testing::TempDir(), "tessera-", getpid()), input = stem + ".slang",
                    output = stem + ".spv";
  std::ofstream(input) << source;
  const int status =
      std::system(concat("slangc '", input, "' -target spirv -entry main -o '", output, "'").c_str());
  std::filesystem::remove(input);
  if (status != 0) throw std::runtime_error("slangc failed");
  std::vector<uint32_t> spirv(std::filesystem::file_size(output) / 4);
  std::ifstream(output, std::ios::binary).read(reinterpret_cast<char*>(spirv.data()), std::ssize(spirv) * 4);
  std::filesystem::remove(output);
  return spirv;
}

// Element (row, column) of the product of two square matrices.
template <class T>
T product(const T* a, const T* b, size_t side, size_t row, size_t column) {
  T sum = 0;
  for (size_t k = 0; k < side; ++k) sum += a[row * side + k] * b[k * side + column];
  return sum;
}

CASE("client.slang.cooperative_matrices") {
  device().require(Multiply{16, 16, 16, VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT16_KHR,
                            VK_COMPONENT_TYPE_FLOAT32_KHR});
  const std::vector<int> a = random_values<int>(256, -8, 8, 1), b = random_values<int>(256, -8, 8, 2);
  auto halves = [](const std::vector<int>& numbers) {
    std::vector<uint16_t> bits;
    for (int number : numbers) bits.push_back(encode_float(kFloat16, number));
    return bits;
  };
  std::vector<float> result(256), expected;
  run(compile_slang(R"(
        using namespace linalg;
        StructuredBuffer<half> a, b;
        RWStructuredBuffer<float> result;
        [shader("compute"), numthreads(32, 1, 1)]
        void main() {
          const let kRows = CoopMatMatrixLayout.RowMajor;
          let left = CoopMat<half, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixA>.Load<kRows>(a, 0, 16);
          let right = CoopMat<half, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixB>.Load<kRows>(b, 0, 16);
          let ones = CoopMat<float, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixAccumulator>(1.0);
          coopMatMulAdd<float, false>(left, right, ones).Store<kRows>(result, 0, 16);
        })"),
      {halves(a), halves(b), result}, {.subgroup_size = 32});
  for (size_t i = 0; i < 256; ++i)
    expected.push_back(static_cast<float>(product(a.data(), b.data(), 16, i / 16, i % 16) + 1));
  expect_equal(result, expected);
}

CASE("client.slang.integer_and_boolean_matrices") {
  const std::vector<int> numbers = random_values<int>(32 * 9, -50, 50);
  std::vector<int> results(numbers.size()), expected;
  run(compile_slang(R"(
        StructuredBuffer<int> numbers;
        RWStructuredBuffer<int> results;
        [shader("compute"), numthreads(32, 1, 1)]
        void main(uint id: SV_DispatchThreadID) {
          int3x3 m;
          for (int i = 0; i < 9; ++i) m[i / 3][i % 3] = numbers[9 * id + i];
          bool3x3 larger = m > transpose(m);
          int3x3 result = mul(m, m) + (m << 2) * int3x3(larger) - (m & 5);
          for (int i = 0; i < 9; ++i) results[9 * id + i] = result[i / 3][i % 3];
        })"),
      {numbers, results});
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int* m = &numbers[i / 9 * 9];
    const size_t row = i % 9 / 3, column = i % 3;
    expected.push_back(product(m, m, 3, row, column) +
                       (numbers[i] > m[column * 3 + row] ? numbers[i] * 4 : 0) - (numbers[i] & 5));
  }
  expect_equal(results, expected);
}

}  // namespace
}  // namespace tessera::conformance
