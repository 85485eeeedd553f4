// Fills in the text of a fault site, or of a debugPrintf format.
#include "vulkan/report_text.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <string_view>

#include "compiler/ir/type.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::vulkan {
namespace {

constexpr const char* kFaultNames[] = {"data race",     "out of bounds", "misaligned",
                                       "uninitialized", "non-uniform",   "overflow"};

template <class Value>
std::string print(const std::string& specifier, Value value) {
  char text[512];
  std::snprintf(text, sizeof text, specifier.c_str(), value);
  return text;
}

void replace(std::string& text, std::string_view field, const std::string& value) {
  if (const size_t at = text.find(field); at != std::string::npos) text.replace(at, field.size(), value);
}

std::string invocation_name(const Kernel& kernel, uint32_t index) {
  const auto [width, height, depth] = kernel.workgroup_size;
  if (height * depth == 1) return concat("invocation ", index);
  return concat("invocation (", index % width, ", ", index / width % height, ", ", index / width / height,
                ')');
}

// The argument's own type decides how its bits are read, so a mismatch with the conversion does no harm.
std::string print_component(const std::string& flags, char conversion, Scalar type, uint64_t bits) {
  if (ir::is_float(type)) {
    const bool fits = std::string_view("aAeEfFgG").find(conversion) != std::string_view::npos;
    return print(concat('%', flags, fits ? conversion : 'g'), std::bit_cast<double>(bits));
  }
  if (conversion == 'p') return print("0x%" PRIx64, bits);
  if (std::string_view("ouxX").find(conversion) != std::string_view::npos) {
    return print(concat('%', flags, "ll", conversion), static_cast<unsigned long long>(bits));
  }
  const int64_t value =
      type == Scalar::boolean ? static_cast<int64_t>(bits) : sign_extend(bits, ir::bit_size(type));
  return print(concat('%', flags, "lld"), static_cast<long long>(value));
}

std::string_view take_while(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

// Flags, width and precision, which are cut to sizes that print quickly.
std::string take_flags(std::string_view& text) {
  constexpr std::string_view kDigits = "0123456789";
  std::string flags(take_while(text, "-+ #0"));
  flags += take_while(text, kDigits).substr(0, 2);
  if (!take_while(text, ".").empty()) flags += concat('.', take_while(text, kDigits).substr(0, 2));
  return flags;
}

}  // namespace

std::string describe_fault(const Kernel& kernel, uint32_t site, const FaultRecord& record) {
  const std::vector<FaultSite>& sites = kernel.reports.sites;
  const FaultSite& own = sites[site];
  const FaultSite& other = sites[std::min<size_t>(record.details[3], sites.size() - 1)];
  std::string problem = own.problem;
  replace(problem, "{0}", concat(static_cast<int32_t>(record.details[0])));
  replace(problem, "{1}", concat(record.details[1]));
  replace(problem, "{address}", print("0x%" PRIx64, uint64_t{record.details[1]} << 32 | record.details[0]));
  replace(problem, "{other}",
          concat(other.operation, " by ", invocation_name(kernel, record.details[2]), " at ", other.place));
  const auto [x, y, z] = record.workgroup;
  return concat(kFaultNames[static_cast<size_t>(own.fault) % std::size(kFaultNames)], " at ", own.place,
                " in shader ", kernel.name, ", workgroup (", x, ", ", y, ", ", z, "), ",
                invocation_name(kernel, record.invocation - 1), ": ", own.operation, ' ', problem);
}

std::string format_print(const PrintFormat& format, const uint64_t* components) {
  std::string result;
  auto argument = format.arguments.begin();
  for (std::string_view rest = format.text; !rest.empty();) {
    const char c = rest.front();
    rest.remove_prefix(1);
    if (c != '%' || rest.starts_with('%') || argument == format.arguments.end()) {
      result += c;
      if (c == '%' && rest.starts_with('%')) rest.remove_prefix(1);
      continue;
    }
    const std::string flags = take_flags(rest);
    take_while(rest, "v234lh");
    const char conversion = rest.empty() ? 'd' : rest.front();
    rest.remove_prefix(rest.empty() ? 0 : 1);
    if (conversion == 'u' && rest.starts_with('l')) rest.remove_prefix(1);  // the extension's own "%ul"
    for (unsigned i = 0; i < argument->components; ++i) {
      result += concat(i == 0 ? "" : ", ", print_component(flags, conversion, argument->type, *components++));
    }
    ++argument;
  }
  if (result.ends_with('\n')) result.pop_back();
  return result;
}

}  // namespace tessera::vulkan
