// Checked mode: each faulty shader is reported at the marked line, and its corrected twin is silent.
#include <algorithm>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

// The shader has FIX where the twins differ, and "// here" on the line that must be reported.
struct Twins {
  std::string name;
  std::string source;
  std::string faulty, corrected;
  std::vector<std::string> words;  // all are in one report
  uint32_t subgroup_size = 32;
};

constexpr std::string_view kDeclarations =
    "layout(local_size_x = 64) in; BUFFER(0, float, data); BUFFER(1, uint64_t, addresses); BUFFER(2, "
    "float16_t, halves);"
    "layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };"
    "layout(buffer_reference, buffer_reference_align = 16) buffer Vectors { vec4 at[]; };\n"
    "#define LOCAL gl_LocalInvocationIndex\n"
    "#define SUMS coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>\n"
    "#define GROUP_SUMS coopmat<float, gl_ScopeWorkgroup, 16, 16, gl_MatrixUseAccumulator>\n"
    "#define ROWS gl_CooperativeMatrixLayoutRowMajor\n"
    "#line 1\n";

std::vector<std::string> reports_of(const Twins& twins, const std::string& fix, bool debug_info = true) {
  std::string source = concat(kDeclarations, twins.source);
  source.replace(source.find("FIX"), 3, fix);
  const Buffer target(device(), 64 * sizeof(float));
  const std::vector<float> data(1024, 1);
  const std::vector<uint64_t> addresses{target.address()};
  const std::vector<std::byte> halves = kF16.pack(std::vector<double>(256, 100));
  run(to_spirv(source, {debug_info}), {data, addresses, halves},
      {.groups = {2}, .subgroup_size = twins.subgroup_size});
  return take_messages();
}

void expect_report(const std::vector<std::string>& reports, const std::vector<std::string>& words) {
  const auto has_all = [&](const std::string& report) {
    return std::ranges::all_of(
        words, [&](const std::string& word) { return report.find(word) != std::string::npos; });
  };
  EXPECT_EQ(std::ranges::count_if(reports, has_all), 1)
      << "wanted " << testing::PrintToString(words) << " once in " << testing::PrintToString(reports);
}

void check(Twins twins) {
  const ScopedSettings settings({"TESSERA_CHECK=1"});
  const std::string before = twins.source.substr(0, twins.source.find("// here"));
  twins.words.push_back(concat("shader.comp:", std::ranges::count(before, '\n') + 1));
  expect_report(reports_of(twins, twins.faulty), twins.words);
  EXPECT_EQ(reports_of(twins, twins.corrected), std::vector<std::string>{});
}

const Twins kRaces[] = {
    {"missing_barrier",
     R"(shared float tile[64];
       void main() {
         tile[LOCAL] = data[ID];
         FIX
         data[ID] = tile[63 - LOCAL];  // here
       })",
     "",
     "barrier();",
     {"data race", "'tile'", "a store", "a load", "shader.comp:3", "workgroup ("}},
    {"write_after_read",
     R"(shared float tile[64];
       void main() {
         tile[LOCAL] = data[ID];
         barrier();
         float sum = tile[LOCAL] + tile[LOCAL ^ 1];
         FIX
         tile[LOCAL] = sum;  // here
         barrier();
         data[ID] = tile[0];
       })",
     "",
     "barrier();",
     {"data race", "shader.comp:5"}},
    {"rival_stores",
     R"(shared uint winner;
       void main() {
         if (LOCAL < 2) winner = FIX;  // here
         barrier();
         data[ID] = winner;
       })",
     "LOCAL",
     "7",
     {"data race", "'winner'"}},
    {"assumed_subgroup_size",
     R"(shared float tile[64];
       void main() {
         tile[LOCAL] = data[ID];
         subgroupBarrier();
         data[ID] = tile[LOCAL ^ (FIX - 1)];  // here
       })",
     "64",
     "gl_SubgroupSize",
     {"data race", "shader.comp:3"}},
    {"plain_update",
     R"(shared uint total;
       void main() {
         if (LOCAL == 0) total = 0;
         barrier();
         FIX;  // here
         barrier();
         data[ID] = total;
       })",
     "total += LOCAL",
     "atomicAdd(total, LOCAL)",
     {"data race", "a store", "a load"}},
    {"neighbouring_bytes",
     R"(shared uint8_t bytes[65];
       void main() {
         bytes[FIX] = uint8_t(LOCAL);  // here
         barrier();
         data[ID] = bytes[0];
       })",
     "LOCAL / 2",
     "LOCAL",
     {"data race", "'bytes'"}},
    {"flag_without_fences",
     R"(shared float payload; shared uint flag;
       #define SIGNAL FIX
       void main() {
         if (LOCAL == 0) flag = 0;
         barrier();
         if (LOCAL == 0) { payload = data[0]; SIGNAL; atomicExchange(flag, 1); }
         if (LOCAL == 63 && atomicOr(flag, 0) == 1) {
           SIGNAL;
           data[ID] = payload;  // here
         }
       })",
     "",
     "memoryBarrierShared()",
     {"data race", "'payload'"}},
    {"matrix_store_then_read",
     R"(shared float tile[512];
       void main() {
         coopMatStore(SUMS(1), tile, gl_SubgroupID * 256, 16, ROWS);
         FIX
         data[ID] = tile[gl_SubgroupID * 256 + gl_SubgroupInvocationID];  // here
       })",
     "",
     "subgroupBarrier();",
     {"data race", "a matrix store", "shader.comp:3"}},
    {"write_then_matrix_load",
     R"(shared float tile[256];
       void main() {
         for (uint i = LOCAL; i < 256; i += 64) tile[i] = data[i];
         FIX
         GROUP_SUMS sums;
         coopMatLoad(sums, tile, 0, 16, ROWS);  // here
         coopMatStore(sums, data, 256 + gl_WorkGroupID.x * 256, 16, ROWS);
       })",
     "subgroupBarrier();",
     "barrier();",
     {"data race", "a matrix load", "shader.comp:3"}},
};

const Twins kInCallbacks[] = {
    {"table_without_barrier",
     R"(shared float table[64];
       float look_up(const in uint row, const in uint column, const in float value) {
         return table[row * 4];  // here
       }
       void main() {
         table[LOCAL] = data[LOCAL];
         FIX
         GROUP_SUMS sums;
         coopMatPerElementNV(sums, GROUP_SUMS(0), look_up);
         coopMatStore(sums, data, 256 + gl_WorkGroupID.x * 256, 16, ROWS);
       })",
     "",
     "barrier();",
     {"data race", "'table'", "shader.comp:6"}},
    {"decoder_past_the_end",
     R"(layout(buffer_reference, buffer_reference_align = 4) buffer Pair { float at[2]; };
       float decode(const in Pair pair, const in uint block[2], const in uint within[2]) {
         return pair.at[within[1]];  // here
       }
       void main() {
         tensorLayoutNV<2> square = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, 2);
         GROUP_SUMS sums;
         coopMatLoadTensorNV(sums, data, FIX, setTensorLayoutDimensionNV(square, 16, 16), decode);
         coopMatStore(sums, data, gl_WorkGroupID.x * 256, 16, ROWS);
       })",
     "772",
     "768",
     {"out of bounds", "binding 0"}},
};

const Twins kOutOfBounds[] = {
    {"buffer",
     R"(void main() {
         data[ID + FIX] = 2;  // here
       })",
     "897",
     "896",
     {"out of bounds", "byte 4096", "data", "binding 0", "workgroup (1, 0, 0), invocation 63"}},
    {"shared_array_for_fewer_subgroups",
     R"(shared float partial[FIX];
       void main() {
         float sum = subgroupAdd(data[ID]);
         if (subgroupElect()) partial[gl_SubgroupID] = sum;  // here
         barrier();
         data[ID] = partial[0];
       })",
     "64 / 32",
     "64 / 4",
     {"out of bounds", "shared variable 'partial'", "has 8 bytes"},
     8},
    {"tiles_for_fewer_subgroups",
     R"(void main() {
         uint tile = gl_WorkGroupID.x * 2 + gl_SubgroupID;
         if (FIX) coopMatStore(SUMS(1), data, tile * 256, 16, ROWS);  // here
       })",
     "true",
     "gl_SubgroupID < 2",
     {"out of bounds", "a matrix store"},
     16},
    {"private_array",
     R"(void main() {
         float window[4];
         for (int i = 0; i FIX 4; ++i) window[i] = data[i];  // here
         data[ID + 4] = window[ID % 4];
       })",
     "<=",
     "<",
     {"out of bounds", "private variable 'window'", "byte 16"}},
    {"device_address",
     R"(void main() {
         Floats(addresses[0] + FIX).at[LOCAL] = 1;  // here
       })",
     "4",
     "0",
     {"out of bounds", "outside any live buffer", "invocation 63"}},
    {"wild_device_address",
     R"(void main() {
         Floats floats = Floats(FIX); data[ID] = floats.at[LOCAL];  // here
       })",
     "uint64_t(4096)",
     "addresses[0]",
     {"out of bounds", "device address 0x10"}},
    {"matrix_at_wild_address",
     R"(void main() {
         coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> sums;
         Floats floats = Floats(FIX); coopMatLoad(sums, floats.at, 0, 8, ROWS);  // here
         coopMatStore(sums, data, ID / 32 * 64, 8, ROWS);
       })",
     "uint64_t(0)",
     "addresses[0]",
     {"out of bounds", "a matrix load"}},
    {"tensor",
     R"(const uint kMode = FIX;
       void main() {
         tensorLayoutNV<2, kMode> square = setTensorLayoutDimensionNV(createTensorLayoutNV(2, kMode), 20, 20);
         GROUP_SUMS sums;
         coopMatLoadTensorNV(sums, data, 0, sliceTensorLayoutNV(square, 0, 16, 8, 16));  // here
         coopMatStore(sums, data, 512 + gl_WorkGroupID.x * 256, 16, ROWS);
       })",
     "0",
     "1",
     {"out of bounds", "a tensor load", "dimensions"}},
};

const Twins kOthers[] = {
    {"misaligned.stride",
     R"(void main() {
         if (ID < 32) coopMatStore(SUMS(1), data, 0, FIX, ROWS);  // here
       })",
     "17",
     "20",
     {"misaligned", "stride of 68 bytes"}},
    {"misaligned.matrix_pointer",
     R"(void main() {
         if (ID < 32) coopMatStore(SUMS(1), data, FIX, 16, ROWS);  // here
       })",
     "2",
     "4",
     {"misaligned", "8 bytes past a multiple of 16"}},
    {"misaligned.device_address",
     R"(void main() {
         data[ID] = dot(Vectors(addresses[0] + FIX).at[0], vec4(1));  // here
       })",
     "4",
     "16",
     {"misaligned", "4 bytes past a multiple of 16"}},
    {"uninitialized.half_written",
     R"(shared float tile[128];
       void main() {
         for (uint i = LOCAL; i < FIX; i += 64) tile[i] = 1;
         barrier();
         data[ID] = tile[LOCAL * 2];  // here
       })",
     "64",
     "128",
     {"uninitialized", "'tile'"}},
    {"uninitialized.atomic",
     R"(shared uint total;
       void main() {
         FIX
         data[ID] = atomicAdd(total, 1);  // here
       })",
     "",
     "if (LOCAL == 0) total = 0; barrier();",
     {"uninitialized", "an atomic"}},
    {"non_uniform.barrier_in_branch",
     R"(void main() {
         if (data[LOCAL] * LOCAL < FIX) barrier();  // here
         data[ID + 64] = 1;
       })",
     "40",
     "64",
     {"non-uniform", "a barrier", "only 40"}},
    {"non_uniform.barrier_after_return",
     R"(void main() {
         if (ID >= FIX) return;
         barrier();  // here
         data[ID] = 2;
       })",
     "100",
     "64",
     {"non-uniform", "only 36", "workgroup (1, 0, 0)"}},
    {"non_uniform.matrix_in_branch",
     R"(void main() {
         if (ID < FIX) coopMatStore(SUMS(1), data, 0, 16, ROWS);  // here
       })",
     "20",
     "32",
     {"non-uniform", "only 20 of its subgroup"}},
    {"non_uniform.matrix_pointer",
     R"(void main() {
         coopMatStore(SUMS(1), data, ID / FIX % 4 * 256, 16, ROWS);  // here
       })",
     "32",
     "gl_SubgroupSize",
     {"non-uniform", "differs across its subgroup"},
     64},
    {"non_uniform.workgroup_matrix_pointer",
     R"(void main() {
         coopMatStore(GROUP_SUMS(1), data, uint(data[1023]) * ID / FIX * 240, 16, ROWS);  // here
       })",
     "32",
     "64",
     {"non-uniform", "differs across its workgroup"}},
    {"overflow.f16_sums",
     R"(void main() {
         coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
         coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
         coopMatLoad(a, halves, 0, 16, ROWS);
         coopMatLoad(b, halves, 0, 16, ROWS);
         #define WIDE coopmat<FIX, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
         WIDE sums = coopMatMulAdd(a, b, WIDE(0));  // here
         data[ID] = float(sums[0]);
       })",
     "float16_t",
     "float",
     {"overflow", "f16"}},
};

CASES {
  for (const Twins& twins : kRaces) add_case("checks.data_race." + twins.name, [&] { check(twins); });
  for (const Twins& twins : kOutOfBounds)
    add_case("checks.out_of_bounds." + twins.name, [&] { check(twins); });
  for (const Twins& twins : kInCallbacks) add_case("checks.callbacks." + twins.name, [&] { check(twins); });
  for (const Twins& twins : kOthers) add_case("checks." + twins.name, [&] { check(twins); });
}

CASE("checks.reports.name_the_instruction_without_debug_info") {
  const ScopedSettings settings({"TESSERA_CHECK=1"});
  expect_report(reports_of(kOutOfBounds[0], "1000", false), {"out of bounds at OpStore (word "});
}

CASE("checks.reports.come_once") {
  const ScopedSettings settings({"TESSERA_CHECK=1"});
  EXPECT_EQ(reports_of(kOutOfBounds[0], "1000").size(), 1U);
  EXPECT_EQ(reports_of(kOutOfBounds[0], "1000").size(), 0U);
}

CASE("checks.reports.are_off_by_default") {
  const ScopedSettings settings({});
  EXPECT_EQ(reports_of(kOutOfBounds[0], "1000").size(), 0U);
}

CASE("checks.reports.allow_robust_access") {
  const ScopedSettings settings({"TESSERA_CHECK=1"});
  std::vector<uint32_t> values{1, 2};
  run("layout(local_size_x = 2) in; BUFFER(0, uint, values); void main() { values[ID] += values[ID + 2]; }",
      {values}, {.robust = true});
  expect_equal(values, {1, 2});
  EXPECT_EQ(take_messages().size(), 0U);
}

}  // namespace
}  // namespace tessera::conformance
