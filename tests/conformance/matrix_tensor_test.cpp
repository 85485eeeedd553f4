// Tensor layouts, views, clamping, clipping and block loads.
#include <algorithm>
#include <optional>

#include "conformance/matrices.h"

namespace tessera::conformance {
namespace {

using List = std::vector<int>;
enum Clamp : uint8_t { kUndefined, kConstant, kEdge, kRepeat, kMirror };
constexpr int kRows = 64, kColumns = 32, kBatchStride = 16384, kOutside = -1, kClipped = -2;

struct Tensor {
  std::string name;
  List size, origin, span;
  Clamp clamp = kUndefined;
  List permutation = {}, view_size = {};
  List clip = {0, kRows, 0, kColumns};
  // Of the innermost dimension. Above 1 the load decodes.
  int block = 1;

  // The tensor's element, counted through all dimensions, at a position of the matrix.
  int element_at(int row, int column) const {
    row -= clip[0];
    column -= clip[2];
    if (row < 0 || row >= clip[1] || column < 0 || column >= clip[3]) return kClipped;
    int index = row * std::min(kColumns, clip[3]) + column;
    const List& viewed = view_size.empty() ? span : view_size;
    List digits(viewed.size());
    for (size_t i = viewed.size(); i-- > 0;) {
      const size_t dimension = permutation.empty() ? i : permutation[i];
      digits[dimension] = index % viewed[dimension];
      index /= viewed[dimension];
    }
    index = 0;
    for (size_t i = 0; i < viewed.size(); ++i) index = index * viewed[i] + digits[i];
    int element = 0;
    for (int i = static_cast<int>(size.size()) - 1, stride = 1; i >= 0;
         stride *= size[i], index /= span[i--]) {
      const std::optional<int> coordinate = clamped(index % span[i] + origin[i], size[i]);
      if (!coordinate) return kOutside;
      element += *coordinate * stride;
    }
    return element;
  }

  std::optional<int> clamped(int coordinate, int end) const {
    while (coordinate < 0 || coordinate >= end) {
      if (clamp <= kConstant) return std::nullopt;
      if (clamp == kEdge) coordinate = coordinate < 0 ? 0 : end - 1;
      if (clamp == kRepeat) coordinate += coordinate < 0 ? end : -end;
      if (clamp == kMirror) coordinate = coordinate < 0 ? -coordinate : 2 * end - 2 - coordinate;
    }
    return coordinate;
  }

  // Declares `tensor`, and defines VIEW as the further arguments of an access. Numbers are known only at run
  // time unless ZERO is a constant.
  std::string glsl() const {
    auto numbers = [](const List& list, const char* suffix = " + ZERO") {
      std::string text;
      for (const int number : list) text += concat(", ", number, suffix);
      return text;
    };
    List slice, blocks(size.size(), 1);
    blocks.back() = block;
    for (size_t i = 0; i < size.size(); ++i) slice.insert(slice.end(), {origin[i], span[i]});
    std::string layout = concat("setTensorLayoutBlockSizeNV(createTensorLayoutNV(", size.size(), ", ",
                                int{clamp}, ")", numbers(blocks, ""), ")");
    layout = concat("sliceTensorLayoutNV(setTensorLayoutDimensionNV(", layout, numbers(size), ")",
                    numbers(slice), ")");
    std::string view = concat("createTensorViewNV(", permutation.size(),
                              view_size.empty() ? ", false" : ", true", numbers(permutation, ""), ")");
    if (!view_size.empty()) view = concat("setTensorViewDimensionsNV(", view, numbers(view_size), ")");
    if (clip != Tensor().clip) view = concat("setTensorViewClipNV(", view, numbers(clip), ")");
    return define("TENSOR",
                  concat("setTensorLayoutClampValueNV(", layout, ", CLAMP_BITS)",
                         permutation.empty() ? "" : ", " + view),
                  "RANK", size.size());
  }
};

const Tensor kTensors[] = {
    {"plane", {70, 48}, {3, 8}, {64, 32}},
    {"unaligned", {70, 45}, {3, 5}, {64, 32}},
    {"transposed", {40, 80}, {5, 8}, {32, 64}, kUndefined, {1, 0}},
    {"cut", {50, 40}, {2, 16}, {64, 32}, kConstant},
    {"cut_odd", {30, 56}, {3, 0}, {32, 64}, kConstant, {1, 0}},
    {"before_start", {40, 24}, {-7, -3}, {64, 32}, kConstant},
    {"all_outside", {40, 24}, {40, 0}, {64, 32}, kConstant},
    {"edge", {40, 21}, {-7, -3}, {64, 32}, kEdge},
    {"repeat", {11, 13}, {-30, -17}, {64, 32}, kRepeat},
    {"mirror", {11, 13}, {-30, 7}, {32, 64}, kMirror, {1, 0}},
    {"one_dimension", {3000}, {104}, {2048}},
    {"wide_span", {20, 136}, {1, 4}, {16, 128}},
    {"patch", {10, 9, 32}, {3, -1, 0}, {8, 8, 32}, kConstant},
    {"heads", {60, 3, 32}, {0, 1, 0}, {64, 2, 32}, kConstant, {1, 0, 2}},
    {"four_dimensions", {3, 5, 20, 17}, {1, 0, 2, 1}, {2, 4, 16, 16}, kEdge, {2, 0, 3, 1}},
    {"five_dimensions", {3, 4, 5, 9, 9}, {0, 1, 1, 0, 1}, {2, 4, 4, 8, 8}, kConstant, {4, 3, 0, 1, 2}},
    {"space_to_depth", {16, 16, 8}, {0, 0, 0}, {16, 16, 8}, kUndefined, {0, 2, 1, 3, 4}, {8, 2, 8, 2, 8}},
    {"clipped", {70, 48}, {3, 8}, {50, 20}, kUndefined, {0, 1}, {}, {5, 50, 7, 20}},
    {"blocks", {70, 96}, {3, 32}, {64, 32}, kUndefined, {}, {}, {0, kRows, 0, kColumns}, 32},
    {"blocks_cut", {50, 48}, {0, 32}, {64, 32}, kConstant, {}, {}, {0, kRows, 0, kColumns}, 16},
    {"blocks_unaligned", {70, 48}, {1, 5}, {64, 32}, kUndefined, {}, {}, {0, kRows, 0, kColumns}, 8},
    {"blocks_transposed", {40, 256}, {2, 64}, {32, 64}, kUndefined, {1, 0}, {}, {0, kRows, 0, kColumns}, 128},
    {"blocks_of_three", {70, 48}, {0, 9}, {64, 32}, kEdge, {}, {}, {0, kRows, 0, kColumns}, 3},
};

constexpr std::string_view kDeclarations = R"(
  BUFFER(0, float16_t, data); BUFFER(1, float16_t, plain);
  layout(push_constant) uniform Push { int zero; };
)";

// Multiplying by the identity sends the load down the paths that feed a multiply.
void load(const MatrixScope& scope, const Tensor& tensor, bool is_constant, bool multiplies) {
  scope.require(kRows, kColumns, kColumns);
  Numbers data(kF16, size_t{kBatches} * kBatchStride, 99, 1),
      plain(kF16, size_t{kBatches} * kRows * kColumns, 99, 2);
  const double clamp_value = is_constant ? 0 : 5;
  scope.run(concat(tensor.glsl(), kDeclarations,
                   define("ZERO", is_constant ? "0" : "zero", "CLAMP_BITS", is_constant ? "0" : "0x4500",
                          "BLOCK", tensor.block, "MULTIPLIES", int{multiplies}),
                   R"(
    layout(buffer_reference, scalar, buffer_reference_align = 2) buffer Block { float16_t values[BLOCK]; };
    float16_t decode(const in Block block, const in uint coordinate[RANK], const in uint within[RANK]) {
      return block.values[within[RANK - 1]] + block.values[0] * float16_t(2) + float16_t(coordinate[RANK - 1]);
    }
    float16_t diagonal(const in uint row, const in uint column, const in float16_t x) { return float16_t(row == column); }
    void main() {
      MATRIX(float16_t, 64, 32, A) matrix;
      coopMatLoad(matrix, plain, BATCH * 2048, 32, ROWS);
    #if BLOCK > 1
      coopMatLoadTensorNV(matrix, data, BATCH * 16384, TENSOR, decode);
    #else
      coopMatLoadTensorNV(matrix, data, BATCH * 16384, TENSOR);
    #endif
    #if MULTIPLIES
      MATRIX(float16_t, 32, 32, B) identity = MATRIX(float16_t, 32, 32, B)(0);
      coopMatPerElementNV(identity, identity, diagonal);
      coopMatStore(coopMatMulAdd(matrix, identity, MATRIX(float16_t, 64, 32, Accumulator)(0)), plain, BATCH * 2048, 32, ROWS);
    #else
      coopMatStore(matrix, plain, BATCH * 2048, 32, ROWS);
    #endif
    })"),
            {data.bytes, plain.bytes}, {.push = {0}});
  for_each_element(kRows, kColumns, [&](uint32_t batch, uint32_t row, uint32_t column, size_t index) {
    const int element = tensor.element_at(row, column);
    if (element == kOutside) plain.expect(index, clamp_value);
    if (element < 0) return;
    const size_t start = size_t{batch} * kBatchStride;
    const int block_coordinate = element % tensor.size.back() / tensor.block;
    const double added =
        tensor.block > 1 ? 2 * data[start + element - element % tensor.block] + block_coordinate : 0;
    plain.expect(index, data[start + element] + added);
  });
  plain.check();
}

// Every clamp mode drops what is outside.
void store(const MatrixScope& scope, Tensor tensor, bool is_constant) {
  scope.require(kRows, kColumns, kColumns);
  Numbers data(kF16, size_t{kBatches} * kBatchStride, 99, 1),
      plain(kF16, size_t{kBatches} * kRows * kColumns, 99, 2);
  scope.run(
      concat(tensor.glsl(), kDeclarations, define("ZERO", is_constant ? "0" : "zero", "CLAMP_BITS", 0), R"(
    void main() {
      MATRIX(float16_t, 64, 32, Accumulator) matrix;
      coopMatLoad(matrix, plain, BATCH * 2048, 32, ROWS);
      coopMatStoreTensorNV(matrix, data, BATCH * 16384, TENSOR);
    })"),
      {data.bytes, plain.bytes}, {.push = {0}});
  tensor.clamp = kConstant;
  for_each_element(kRows, kColumns, [&](uint32_t batch, uint32_t row, uint32_t column, size_t index) {
    const int element = tensor.element_at(row, column);
    if (element >= 0) data.expect(batch * kBatchStride + element, plain[index]);
  });
  data.check();
}

CASES {
  const MatrixScope scopes[] = {kSubgroup, kWorkgroup128, kWorkgroup256};
  unsigned turn = 0;
  for (const Tensor& tensor : kTensors) {
    for (const bool is_constant : {true, false}) {
      const MatrixScope scope = scopes[++turn % std::size(scopes)], group = scopes[1 + turn / 2 % 2];
      auto name = [&](const char* kind, const MatrixScope& in) {
        return concat("cooperative_matrix.tensor.", kind, ".", tensor.name,
                      is_constant ? "_constant_" : "_run_time_", in.name());
      };
      add_case(name("load", scope), [=, &tensor] { load(scope, tensor, is_constant, false); });
      add_case(name("factor", group), [=, &tensor] { load(group, tensor, is_constant, true); });
      if (tensor.block == 1)
        add_case(name("store", scope), [=, &tensor] { store(scope, tensor, is_constant); });
    }
  }
}

}  // namespace
}  // namespace tessera::conformance
