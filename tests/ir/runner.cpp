// Runs the cases in tests/ir/*.ir. A case is a function body between directives:
//
//   ; case: its name
//   ; pass: simplify remove-dead-code
//   %out: i32 = iadd %x, 0
//   ; expect: text that the result's text form holds
//   ; expect-not: text that it does not
//
// The body sees the values of kPrologue, and %out is stored. The interpreter runs it before and after the
// passes.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>

#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "compiler/lower/cmat/prepare.h"
#include "compiler/lower/operations.h"
#include "compiler/lower/tiles/lower_to_tiles.h"
#include "compiler/opt/passes.h"
#include "compiler/sm90/matrix/fragments.h"
#include "compiler/sm90/passes.h"
#include "ir/interpret.h"

namespace tessera {
namespace {

constexpr std::string_view kPrologue = R"(shader "case" workgroup=64 subgroup=32
variable "array" space=local size=16 align=4
variable "tile" space=shared size=1024 align=16
function ^main {
%array: i64 = variable_base variable=0
%tile: i64 = variable_base variable=1
%buffer: i64 = descriptor_read 0 byte_offset=0
%size: i32 = descriptor_read 0 byte_offset=8
%id: i32 = local_invocation_index
%at: i32 = ishl %id, 4
%input: i32x2 = load %buffer, %at, %size, true align=16
%x: i32 = extract %input index=0
%y: i32 = extract %input index=1
%p: bool = ilt %x, 0
%q: bool = ilt %y, 0
%f: f32 = i2f %x
%g: f32 = i2f %y
)";
constexpr std::string_view kEpilogue = R"(store %buffer, %at, %size, true, %out align=16
break ^main
}
)";

using Pass = std::function<bool(ir::Shader&)>;

// Without a target's own instructions, which the interpreter does not know.
bool slice(ir::Shader& shader, const cmat::LayoutRule& layouts) {
  cmat::separate_saturation(shader);
  return cmat::lower_to_slices(shader, layouts, [](cmat::Slicer&, ir::Instr*) { return false; });
}

const std::map<std::string, Pass>& passes() {
  static const std::map<std::string, Pass> kPasses = {
      {"combine-accesses", [](ir::Shader& s) { return opt::combine_accesses(s, {}); }},
      {"count-trips", opt::count_trips},
      {"rotate-loops", opt::rotate_loops},
      {"fuse-multiply-add", opt::fuse_multiply_add},
      {"hoist-invariants", opt::hoist_invariants},
      {"lower-to-slices", [](ir::Shader& s) { return slice(s, cmat::linear_layout); }},
      {"lower-to-hopper-slices", [](ir::Shader& s) { return slice(s, sm90::matrix_layout); }},
      {"legalize-matrices", lower::legalize_matrices},
      {"lower-to-tiles",
       [](ir::Shader& s) { return tiles::lower_to_tiles(s, {.lanes = 16}, cmat::linear_layout); }},
      {"merge-parameters", opt::merge_parameters},
      {"promote-variables",
       [](ir::Shader& s) { return opt::promote_variables(s, opt::RunTimeOffsets::select); }},
      {"remove-dead-code", opt::remove_dead_code},
      {"scalarize", opt::scalarize},
      {"simplify", [](ir::Shader& s) { return opt::simplify(s, {}); }},
      {"simplify-control-flow", opt::simplify_control_flow},
      {"sm90-convert-fields", sm90::convert_fields},
      {"sm90-lower-limits", sm90::lower_limits},
      {"sm90-merge-continues", sm90::merge_continues},
      {"sm90-overlap-iterations", sm90::overlap_iterations},
      {"sm90-pair-halves", sm90::pair_halves},
      {"sm90-predicate-branches", sm90::predicate_branches},
      {"unroll-loops", [](ir::Shader& s) { return opt::unroll_loops(s, {}); }},
  };
  return kPasses;
}

struct Case {
  std::string name, passes, body;
  std::vector<std::string> expected, forbidden;
};

class IrTest : public testing::Test {
 public:
  explicit IrTest(Case test) : case_(std::move(test)) {}

  void TestBody() override {
    ASSERT_FALSE(case_.passes.empty());
    ir::Shader shader = ir::parse(std::string(kPrologue) + case_.body + std::string(kEpilogue));
    ir::validate(shader, "the case");
    const std::vector<uint32_t> before = interpret(shader);
    std::istringstream names(case_.passes);
    for (std::string name; names >> name;) {
      ASSERT_TRUE(passes().contains(name)) << name;
      passes().at(name)(shader);
      ir::validate(shader, name);
    }
    const std::string text = ir::print(shader);
    EXPECT_TRUE(interpret(shader) == before) << "the result changed:\n" << text;
    for (const std::string& part : case_.expected)
      EXPECT_NE(text.find(part), text.npos) << part << " in\n" << text;
    for (const std::string& part : case_.forbidden)
      EXPECT_EQ(text.find(part), text.npos) << part << " in\n" << text;
  }

 private:
  Case case_;
};

std::vector<Case> read_cases(const std::filesystem::path& path) {
  std::vector<Case> cases;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::string value = line.substr(std::min(line.size(), line.find(':') + 2));
    if (line.starts_with("; case:")) cases.push_back({value});
    if (cases.empty()) continue;
    if (line.starts_with("; pass:")) cases.back().passes = value;
    if (line.starts_with("; expect:")) cases.back().expected.push_back(value);
    if (line.starts_with("; expect-not:")) cases.back().forbidden.push_back(value);
    cases.back().body += line + '\n';
  }
  return cases;
}

const bool kRegistered = [] {
  for (const auto& entry : std::filesystem::directory_iterator(TESSERA_IR_CASES)) {
    if (entry.path().extension() != ".ir") continue;
    for (const Case& test : read_cases(entry.path())) {
      testing::RegisterTest(entry.path().stem().c_str(), test.name.c_str(), nullptr, nullptr,
                            entry.path().c_str(), 0, [test]() -> IrTest* { return new IrTest(test); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace tessera
