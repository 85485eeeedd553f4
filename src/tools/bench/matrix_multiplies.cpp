// Square matrix multiplies with cooperative matrices, at subgroup and workgroup scope.
#include <algorithm>
#include <cmath>

#include "tools/bench/catalog.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::bench {
namespace {

using namespace client;

struct Types {
  std::string_view name;
  const ElementType* element;
  const ElementType* sum;
  // The error allowed in a sum of n terms, over the square root of n.
  double error;

  Unit unit() const { return sum->format ? Unit::flops : Unit::integer_operations; }
};

constexpr Types kHalf{"f16", &kF16, &kF32, 1e-4};
constexpr Types kHalfSums{"f16_f16", &kF16, &kF16, 0.03};
constexpr Types kBrain{"bf16", &kBf16, &kF32, 1e-4};
constexpr Types kFloat8{"e4m3", &kFe4m3, &kF32, 0.01};
constexpr Types kBytes{"s8", &kS8, &kS32, 0};

struct Tile {
  uint32_t m, n, k;
  uint32_t invocations = 256;
};

struct Problem {
  Types types;
  uint32_t side;
  // As in BLAS, a letter each for A and B: n is stored by rows and t by columns.
  std::string_view layout = "nn";
};

void multiply(Workload& work, const Problem& problem, Dispatch dispatch) {
  const size_t side = problem.side;
  const RandomElements a(*problem.types.element, 1), b(*problem.types.element, 2);
  const Buffer& c = work.output(side * side * problem.types.sum->bytes);
  dispatch.bindings = {work.input(a.bytes(side * side)), work.input(b.bytes(side * side)), c};
  dispatch.push = {problem.side};
  work.add(dispatch);
  work.amount = 2 * std::pow(side, 3);

  const auto index = [&](int operand, size_t row, size_t column) {
    return problem.layout[operand] == 'n' ? row * side + column : column * side + row;
  };
  const auto product = [&](size_t i) {
    double sum = 0;
    for (size_t k = 0; k < side; ++k) sum += a[index(0, i / side, k)] * b[index(1, k, i % side)];
    return sum;
  };
  work.expect(c, *problem.types.sum, product, {problem.types.error * std::sqrt(side)});
}

struct SubgroupShader {
  std::string_view name;
  uint32_t tile;
  uint32_t subgroups;
};

// Like an application, takes the first shape that the device lists for these types.
void multiply_in_subgroups(Workload& work, const Problem& problem, const SubgroupShader& shader) {
  const Capabilities& capabilities = work.device.capabilities();
  const ElementType& element = *problem.types.element;
  const auto shape = std::ranges::find_if(capabilities.multiplies, [&](const Multiply& offered) {
    return !offered.flexible && !offered.saturating && offered.a == element.component &&
           offered.b == offered.a && offered.c == problem.types.sum->component &&
           std::min(offered.n, offered.k) * element.bytes >= 16 &&
           std::max({offered.m, offered.n, offered.k}) <= 32;
  });
  if (shape == capabilities.multiplies.end()) throw NotSupported("the device has no shape for these types");

  const uint32_t subgroup_size = capabilities.vulkan11.subgroupSize;
  multiply(work, problem,
           {.shader = concat("gemm_", shader.name, '_', problem.types.name),
            .groups = {problem.side / shader.tile, problem.side / shader.tile},
            .specializations = {shader.subgroups * subgroup_size, shape->m, shape->n, shape->k},
            .subgroup_size = subgroup_size});
}

void multiply_in_workgroups(Workload& work, const Problem& problem, const Tile& tile) {
  const VkComponentTypeKHR element = problem.types.element->component;
  work.device.require(Multiply{tile.m, tile.n, tile.k, element, element, problem.types.sum->component, false,
                               tile.invocations});
  // Clamp mode 1 reads zeros beyond the edges.
  const uint32_t clamp_mode = problem.side % std::max(tile.m, tile.n) == 0 ? 0 : 1;
  multiply(work, problem,
           {.shader = concat("gemm_workgroup_", problem.types.name),
            .groups = {divide_up(problem.side, tile.n), divide_up(problem.side, tile.m)},
            .specializations = {tile.invocations, tile.m, tile.n, tile.k, problem.layout[0] == 't',
                                problem.layout[1] == 't', clamp_mode}});
}

void add_subgroup_scope(Catalog& catalog) {
  for (const SubgroupShader shader : {SubgroupShader{"staged", 128, 8}, {"direct", 64, 4}}) {
    for (const Types& types : {kHalf, kBytes}) {
      for (const uint32_t side : {128, 512, 1024, 4096}) {
        catalog.push_back({concat("gemm.", shader.name, '.', types.name, '.', side), types.unit(),
                           [=](Workload& work) {
                             multiply_in_subgroups(work, {types, side}, shader);
                           },
                           side != 512});
      }
    }
  }
}

void add_workgroup_scope(Catalog& catalog) {
  const auto add = [&](const Problem& problem, const Tile& tile, bool extra) {
    const std::string name = concat("gemm.workgroup.", problem.types.name, '.', tile.m, 'x', tile.n, 'x',
                                    tile.k, '.', problem.layout, '.', problem.side);
    if (std::ranges::count(catalog, name, &Benchmark::name)) return;
    catalog.push_back({name, problem.types.unit(),
                       [=](Workload& work) { multiply_in_workgroups(work, problem, tile); }, extra});
  };
  const Tile usual{128, 256, 64};
  for (const uint32_t side : {512, 1000, 1024, 2048}) add({kHalf, side}, usual, false);
  for (const Types& types : {kHalf, kBrain, kBytes}) add({types, 1024, "nt"}, usual, false);

  for (const uint32_t side : {200, 256, 4000, 4096, 4099, 8192}) add({kHalf, side}, usual, true);
  for (const uint32_t side : {256, 1024, 4096}) {
    for (const Types& types : {kHalf, kHalfSums, kBrain, kFloat8, kBytes}) {
      for (const std::string_view layout : {"nn", "nt"}) add({types, side, layout}, usual, true);
    }
    for (const std::string_view layout : {"tn", "tt"}) add({kHalf, side, layout}, usual, true);
    for (const Tile tile : {Tile{64, 64, 32, 128},
                            {128, 128, 16},
                            {128, 128, 32},
                            {128, 128, 64},
                            {128, 256, 32},
                            {256, 128, 64}}) {
      add({kHalf, side}, tile, true);
    }
  }
}

}  // namespace

void add_matrix_multiplies(Catalog& catalog) {
  add_subgroup_scope(catalog);
  add_workgroup_scope(catalog);
}

}  // namespace tessera::bench
