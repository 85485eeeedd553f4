// Subgroup operations at every size, under divergence and in a partly filled subgroup.
#include <algorithm>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

constexpr uint32_t kInvocations = 150;

// What one invocation sees: the values of its subgroup, and which invocations are active.
struct View {
  std::span<const uint32_t> values;
  uint32_t size;
  uint32_t self;

  bool is_active(uint32_t lane) const { return lane < values.size() && values[lane] % 3 != 0; }
  // Over the active invocations in [begin, end).
  uint32_t fold(uint32_t begin, uint32_t end, uint32_t total, uint32_t (*combine)(uint32_t, uint32_t)) const {
    for (uint32_t lane = begin; lane < end; ++lane)
      total = is_active(lane) ? combine(total, values[lane]) : total;
    return total;
  }
  uint32_t sum(uint32_t begin, uint32_t end) const {
    return fold(begin, end, 0, [](uint32_t a, uint32_t b) { return a + b; });
  }
  uint32_t count(uint32_t begin, uint32_t end) const {
    return fold(begin, end, 0, [](uint32_t a, uint32_t) { return a + 1; });
  }
  uint32_t read(uint32_t lane) const { return is_active(lane) ? values[lane] : 0; }
};

struct Operation {
  const char* name;
  const char* glsl;
  uint32_t (*expected)(const View&);
};

// READ(lane, value) is 0 unless that lane is active.
constexpr Operation kOperations[] = {
    {"elect", "uint(subgroupElect())", [](const View& v) -> uint32_t { return v.count(0, v.self) == 0; }},
    {"ballot_count", "subgroupBallotBitCount(subgroupBallot(true))",
     [](const View& v) { return v.count(0, v.size); }},
    {"ballot_scan", "subgroupBallotExclusiveBitCount(subgroupBallot(true))",
     [](const View& v) { return v.count(0, v.self); }},
    {"any", "uint(subgroupAny(x > 980))",
     [](const View& v) {
       return v.fold(0, v.size, 0, [](uint32_t a, uint32_t b) { return a | (b > 980); });
     }},
    {"first", "subgroupBroadcastFirst(x)",
     [](const View& v) { return v.fold(0, v.size, 0, [](uint32_t a, uint32_t b) { return a ? a : b; }); }},
    {"add_f32", "uint(subgroupAdd(float(x)))", [](const View& v) { return v.sum(0, v.size); }},
    {"max_f16", "uint(subgroupMax(float16_t(x)))",
     [](const View& v) {
       return v.fold(0, v.size, 0, [](uint32_t a, uint32_t b) { return std::max(a, b); });
     }},
    {"inclusive_u64", "uint(subgroupInclusiveAdd(uint64_t(x) << 28) >> 28)",
     [](const View& v) { return v.sum(0, v.self + 1); }},
    {"exclusive_u8", "uint(subgroupExclusiveAdd(uint8_t(x)))",
     [](const View& v) { return v.sum(0, v.self) % 256; }},
    {"exclusive_xor_bool", "uint(subgroupExclusiveXor(x % 2 == 1))",
     [](const View& v) { return v.sum(0, v.self) % 2; }},
    {"clustered_vector", "subgroupClusteredAdd(uvec2(1, x), 4).y",
     [](const View& v) { return v.sum(v.self & ~3U, (v.self | 3) + 1); }},
    {"shuffle_f64", "READ(x % SIZE, uint(subgroupShuffle(double(x), x % SIZE)))",
     [](const View& v) { return v.read(v.values[v.self] % v.size); }},
    {"broadcast_among_some", "SELF < 2 ? 0 : READ(2, subgroupBroadcast(x, min(SELF, 2)))",
     [](const View& v) { return v.self < 2 ? 0 : v.read(2); }},
    {"shuffle_up", "READ(SELF - 3, subgroupShuffleUp(x, 3))",
     [](const View& v) { return v.read(v.self - 3); }},
    {"rotate", "READ((SELF + 37) % SIZE, subgroupRotate(x, 37))",
     [](const View& v) { return v.read((v.self + 37) % v.size); }},
    {"quad_swap", "READ(SELF ^ 3, subgroupQuadSwapDiagonal(x))",
     [](const View& v) { return v.read(v.self ^ 3); }},
};

void check_size(uint32_t size) {
  std::string statements;
  for (const Operation& operation : kOperations)
    statements += concat("results[at++] = ", operation.glsl, ";\n");
  const std::vector<uint32_t> values = random_values<uint32_t>(kInvocations, 1, 1000, size);
  std::vector<uint32_t> results(kInvocations * std::size(kOperations));
  run(concat("layout(local_size_x = ", kInvocations, R"() in;
             BUFFER(0, uint, values);
             BUFFER(1, uint, results);
             #define SIZE gl_SubgroupSize
             #define SELF gl_SubgroupInvocationID
             #define READ(lane, value) value * uint((lane) < SIZE && subgroupBallotBitExtract(voters, lane))
             void main() {
               uint x = values[ID], at = ID * )",
             std::size(kOperations), R"(;
               if (x % 3 == 0) return;
               uvec4 voters = subgroupBallot(true);
             )",
             statements, "}"),
      {values, results}, {.subgroup_size = size});
  for (uint32_t id = 0; id < kInvocations; ++id) {
    const uint32_t first = id / size * size;
    const View view{std::span(values).subspan(first, std::min(size, kInvocations - first)), size, id % size};
    for (size_t i = 0; i < std::size(kOperations) && view.is_active(view.self); ++i) {
      ASSERT_EQ(results[id * std::size(kOperations) + i], kOperations[i].expected(view))
          << kOperations[i].name << " in invocation " << id;
    }
  }
}

CASES {
  for (uint32_t size = 4; size <= 128; size *= 2) {
    add_case(concat("subgroups.divergent.size_", size), [size] { check_size(size); });
  }
}

}  // namespace
}  // namespace tessera::conformance
