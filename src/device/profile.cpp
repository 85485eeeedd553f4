// Reads a profile, checks it, and overrides a device's properties with it.
#include "device/profile.h"

#include <strings.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <nlohmann/json.hpp>
#include <random>
#include <system_error>

#include "util/files.h"
#include "util/text.h"

namespace tessera::device {
namespace {

// A JSON value that knows where it is.
class Node {
 public:
  Node(const nlohmann::json& value, std::string path) : value_(value), path_(std::move(path)) {}

  [[noreturn]] void fail(std::string_view problem) const {
    throw ProfileError(concat(path_.empty() ? "the profile" : path_, ' ', problem));
  }

  void expect_keys(std::initializer_list<std::string_view> keys) const {
    if (!value_.is_object()) fail("must be an object");
    for (const auto& item : value_.items()) {
      if (std::ranges::count(keys, item.key()) == 0)
        fail(concat("has an unknown key, '", item.key(), "'; it takes ", listed(keys)));
    }
  }

  std::optional<Node> find(const char* key) const {
    if (!value_.contains(key)) return std::nullopt;
    return Node(value_[key], concat(path_, path_.empty() ? "" : ".", key));
  }

  Node operator[](const char* key) const {
    if (!value_.contains(key)) fail(concat("lacks '", key, '\''));
    return *find(key);
  }

  std::vector<Node> items() const {
    if (!value_.is_array()) fail("must be an array");
    std::vector<Node> nodes;
    for (const nlohmann::json& item : value_) nodes.emplace_back(item, concat(path_, '[', nodes.size(), ']'));
    return nodes;
  }

  std::string text() const {
    if (!value_.is_string()) fail("must be a string");
    return value_.get<std::string>();
  }

  bool flag(const char* key) const {
    const std::optional<Node> node = find(key);
    if (node && !node->value_.is_boolean()) node->fail("must be true or false");
    return node && node->value_.get<bool>();
  }

  // Also takes a string such as "0x10de".
  uint32_t number(uint32_t least, uint32_t most) const {
    std::optional<uint64_t> number;
    if (value_.is_number_unsigned()) number = value_.get<uint64_t>();
    if (value_.is_string() && text().starts_with("0x")) number = parse_integer(text().substr(2), 16);
    if (!number || *number < least || *number > most)
      fail(concat("must be a whole number from ", least, " to ", most));
    return static_cast<uint32_t>(*number);
  }

  uint32_t power_of_two(uint32_t least, uint32_t most) const {
    if (!std::has_single_bit(number(least, most))) fail("must be a power of two");
    return number(least, most);
  }

  size_t choice(std::string_view word, std::initializer_list<std::string_view> choices) const {
    const auto* found = std::ranges::find(choices, word);
    if (found == choices.end()) fail(concat("has '", word, "' where it takes one of ", listed(choices)));
    return found - choices.begin();
  }

  std::vector<std::string> words(char separator) const {
    std::vector<std::string> parts(1);
    for (const char c : text()) c == separator ? void(parts.emplace_back()) : parts.back().push_back(c);
    std::erase(parts, "");
    return parts;
  }

  static std::optional<uint32_t> parse_integer(std::string_view text, int base = 10) {
    uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
  }

 private:
  static std::string listed(std::initializer_list<std::string_view> words) {
    std::string list;
    for (const std::string_view word : words) list += concat(list.empty() ? "" : ", ", word);
    return list;
  }

  const nlohmann::json& value_;
  std::string path_;
};

void read_types(const Node& node, MatrixShape& shape) {
  constexpr Scalar kScalars[] = {Scalar::f16, Scalar::bf16, Scalar::f32, Scalar::e4m3, Scalar::e5m2,
                                 Scalar::i8,  Scalar::i8,   Scalar::i32, Scalar::i32};
  const std::vector<std::string> names = node.words(' ');
  if (names.size() != 3) node.fail("must be three types, such as 'f16 f16 f32'");
  const auto read = [&](const std::string& name, Scalar& scalar, bool& is_signed) {
    scalar = kScalars[node.choice(name, {"f16", "bf16", "f32", "e4m3", "e5m2", "s8", "u8", "s32", "u32"})];
    is_signed = name[0] == 's';
  };
  read(names[0], shape.a, shape.a_signed);
  read(names[1], shape.b, shape.b_signed);
  read(names[2], shape.c, shape.c_signed);
  const auto is_alike = [&](const MatrixShape& ours) {
    return ours.a == shape.a && ours.b == shape.b && ours.c == shape.c && ours.saturating == shape.saturating;
  };
  if (std::ranges::none_of(matrix_shapes(Isa::interp), is_alike))
    node.fail("is not a multiply that Tessera has");
}

void read_sizes(const Node& node, MatrixShape& shape) {
  const std::vector<std::string> sizes = node.words('x');
  uint16_t* const fields[] = {&shape.m, &shape.n, &shape.k};
  for (size_t i = 0; i < 3; ++i) {
    const uint32_t size = sizes.size() == 3 ? Node::parse_integer(sizes[i]).value_or(0) : 0;
    if (size < 4 || size > 256 || !std::has_single_bit(size))
      node.fail("must be like '16x8x16', in powers of two from 4 to 256");
    *fields[i] = static_cast<uint16_t>(size);
  }
}

std::vector<MatrixShape> read_matrices(const Node& list) {
  std::vector<MatrixShape> shapes;
  for (const Node& entry : list.items()) {
    entry.expect_keys({"types", "shapes", "saturating", "flexible", "workgroup"});
    MatrixShape shape{.saturating = entry.flag("saturating"), .flexible = entry.flag("flexible")};
    if (const auto workgroup = entry.find("workgroup"))
      shape.invocations = static_cast<uint16_t>(workgroup->power_of_two(32, 256));
    for (const Node& sizes : entry["shapes"].items()) {
      read_sizes(sizes, shape);
      for (const Node& types : entry["types"].items()) {
        read_types(types, shape);
        shapes.push_back(shape);
      }
    }
  }
  return shapes;
}

// Marks each bit of the row and the column in `used`.
std::vector<LayoutBit> read_bits(const Node& node, LayoutBit& used) {
  std::vector<LayoutBit> bits;
  for (const std::string& word : node.words(' ')) {
    LayoutBit& bit = bits.emplace_back();
    if (bits.size() > 8) node.fail("has over 8 bits");
    if (word == "-") continue;
    const uint32_t place = Node::parse_integer(word.substr(1)).value_or(8);
    if ((word[0] != 'r' && word[0] != 'c') || place >= 8)
      node.fail(concat("has '", word, "' where it takes r0 to r7, c0 to c7 or -"));
    const auto step = word[0] == 'r' ? &LayoutBit::row_step : &LayoutBit::column_step;
    bit.*step = static_cast<uint16_t>(1 << place);
    if (used.*step & bit.*step) node.fail(concat("uses ", word, " a second time"));
    used.*step |= bit.*step;
  }
  return bits;
}

std::vector<MatrixLayout> read_layouts(const Node& list) {
  std::vector<MatrixLayout> layouts;
  for (const Node& entry : list.items()) {
    entry.expect_keys({"use", "bits", "invocation", "element"});
    LayoutBit used;
    MatrixLayout layout{.invocation = read_bits(entry["invocation"], used),
                        .element = read_bits(entry["element"], used)};
    if (!std::has_single_bit(used.row_step + 1U) || !std::has_single_bit(used.column_step + 1U)) {
      entry.fail("skips a bit of the row or the column");
    }
    if (std::ranges::count(entry["element"].words(' '), "-")) entry["element"].fail("cannot hold copies");
    for (const Node& use : entry["use"].items()) {
      layout.use = static_cast<uint8_t>(use.choice(use.text(), {"a", "b", "accumulator"}));
      for (const Node& bits : entry["bits"].items()) {
        layout.element_bits = static_cast<uint8_t>(bits.power_of_two(8, 32));
        layouts.push_back(layout);
      }
    }
  }
  return layouts;
}

void read_subgroup_sizes(const Node& root, Properties& p) {
  if (const auto size = root.find("subgroup_size")) {
    p.subgroup_size = p.min_subgroup_size = p.max_subgroup_size = size->power_of_two(4, 128);
  }
  if (const auto least = root.find("min_subgroup_size"))
    p.min_subgroup_size = least->power_of_two(4, p.subgroup_size);
  if (const auto most = root.find("max_subgroup_size"))
    p.max_subgroup_size = most->power_of_two(p.subgroup_size, 128);
}

void read_limits(const Node& root, Properties& p) {
  const auto read = [&](const char* key, uint32_t& field, uint32_t least, uint32_t most) {
    if (const auto node = root.find(key)) field = node->number(least, most);
  };
  // These may only be lowered.
  const auto read_axes = [&](const char* key, std::array<uint32_t, 3>& field) {
    const auto node = root.find(key);
    if (!node) return;
    const std::vector<Node> axes = node->items();
    if (axes.size() != 3) node->fail("must have three numbers");
    for (size_t i = 0; i < 3; ++i) field[i] = axes[i].number(1, field[i]);
  };
  read("vendor_id", p.vendor_id, 0, UINT32_MAX);
  read("device_id", p.device_id, 0, UINT32_MAX);
  read("shared_memory", p.max_shared_memory, 1024, 1 << 20);
  read("matrix_reserved_shared_memory", p.matrix_reserved_shared_memory, 0, p.max_shared_memory);
  read("max_invocations", p.max_invocations, 1, p.max_invocations);
  read_axes("max_workgroup_size", p.max_workgroup_size);
  read_axes("max_workgroup_count", p.max_workgroup_count);
  if (const auto node = root.find("buffer_alignment")) p.buffer_alignment = node->power_of_two(16, 256);
  if (const auto node = root.find("multiprocessors")) {
    p.emulation.multiprocessors = p.multiprocessors = node->number(1, 1024);
    p.emulation.warps_per_multiprocessor = p.warps_per_multiprocessor =
        root["warps_per_multiprocessor"].number(1, 128);
  }
}

void read_profile(const Node& root, Properties& p) {
  root.expect_keys({"description", "type", "vendor_id", "device_id", "subgroup_size", "min_subgroup_size",
                    "max_subgroup_size", "shared_memory", "matrix_reserved_shared_memory", "max_invocations",
                    "max_workgroup_size", "max_workgroup_count", "buffer_alignment", "multiprocessors",
                    "warps_per_multiprocessor", "withheld", "matrices", "layouts", "scrambled"});
  if (const auto type = root.find("type")) {
    p.type = static_cast<DeviceType>(type->choice(type->text(), {"cpu", "integrated", "discrete"}));
  }
  read_subgroup_sizes(root, p);
  read_limits(root, p);
  if (const auto withheld = root.find("withheld")) {
    for (const Node& name : withheld->items()) p.withheld.push_back(name.text());
  }
  if (const auto matrices = root.find("matrices")) {
    p.profile_shapes = std::make_shared<const std::vector<MatrixShape>>(read_matrices(*matrices));
    p.target.matrix_shapes = *p.profile_shapes;
  }
  if (const auto layouts = root.find("layouts")) p.emulation.layouts = read_layouts(*layouts);
}

nlohmann::json load(const std::string& name) {
  std::string names;
  for (const BuiltInProfile& profile : built_in_profiles()) {
    if (strcasecmp(name.c_str(), std::string(profile.name).c_str()) == 0)
      return nlohmann::json::parse(profile.json);
    names += concat(profile.name, ", ");
  }
  try {
    return nlohmann::json::parse(read_file(name), nullptr, true, true);
  } catch (const std::system_error& error) {
    throw ProfileError(concat("it takes ", names, "or a JSON file (", error.what(), ')'));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw ProfileError(std::string(message.substr(message.find("] ") + 2)));
  }
}

}  // namespace

uint32_t random_seed() { return std::random_device()() % 999'999 + 1; }

void apply_profile(std::string_view choice, Properties& properties) {
  const size_t colon = choice.rfind(':');
  const std::string_view suffix = colon == std::string_view::npos ? "" : choice.substr(colon + 1);
  const uint32_t seed = Node::parse_integer(suffix).value_or(0);
  const std::string name(seed ? choice.substr(0, colon) : choice);
  const nlohmann::json document = load(name);
  const Node root(document, "");

  Properties changed = properties;
  read_profile(root, changed);
  if (seed && !root.flag("scrambled")) throw ProfileError("only a scrambled profile takes a seed");
  if (root.flag("scrambled")) changed.emulation.seed = seed ? seed : random_seed();
  changed.name += concat(" as ", name.substr(name.rfind('/') + 1));
  properties = std::move(changed);
}

}  // namespace tessera::device
