// A sweep as JUnit XML: a test case for each run.
#include <algorithm>

#include "tools/sweep/run.h"
#include "util/text.h"

namespace tessera::sweep {
namespace {

// A command may print any bytes, and XML can hold neither control characters nor broken UTF-8.
std::string escape(std::string_view text) {
  std::string xml;
  for (const unsigned char c : text) {
    if (c == '<' || c == '>' || c == '&' || c == '"') {
      xml += concat("&#", int{c}, ';');
    } else {
      xml += (c >= ' ' && c <= '~') || c == '\n' || c == '\t' ? static_cast<char>(c) : '?';
    }
  }
  return xml;
}

bool is_skipped(const Run& run) { return !run.failed() && run.dispatches == 0; }

std::string test_case(const Run& run) {
  constexpr size_t kOutputKept = 64 << 10;
  std::string xml =
      concat("  <testcase classname=\"", escape(run.configuration.profile_name()), "\" name=\"subgroup size ",
             run.configuration.subgroup_size, "\" time=\"", run.seconds, "\">\n");
  if (run.failed()) {
    xml += concat("    <failure message=\"", escape(run.verdict()), "\">");
    for (const std::string& finding : run.findings) xml += escape(finding) + '\n';
    xml += concat("To reproduce: ", escape(run.reproducer), "</failure>\n");
  }
  if (is_skipped(run)) xml += "    <skipped message=\"nothing was dispatched\"/>\n";
  const std::string_view output =
      std::string_view(run.output).substr(run.output.size() - std::min(run.output.size(), kOutputKept));
  return concat(xml, "    <system-out>", escape(output), run.dispatches, " dispatches, ",
                run.matrix_operations, " matrix operations</system-out>\n  </testcase>\n");
}

}  // namespace

std::string to_junit(const std::vector<Run>& runs) {
  std::string xml =
      concat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"tessera sweep\" tests=\"",
             runs.size(), "\" failures=\"", std::ranges::count_if(runs, &Run::failed), "\" skipped=\"",
             std::ranges::count_if(runs, is_skipped), "\">\n");
  for (const Run& run : runs) xml += test_case(run);
  return xml + "</testsuite>\n";
}

}  // namespace tessera::sweep
