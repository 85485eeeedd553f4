// Reads the IR's text form.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <unordered_map>

#include "compiler/ir/text.h"
#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::ir {
namespace {

constexpr unsigned kMaxDepth = 2048;
constexpr unsigned kMaxExtent = 4096;

// Splits text into words, quoted strings, line ends and single punctuation marks.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xef\xbb\xbf")) rest_.remove_prefix(3);
    take();
  }

  std::string_view peek() const { return token_; }

  std::string_view take() {
    const std::string_view taken = token_;
    if (taken == "\n") ++line_;
    skip_until(rest_.find_first_not_of(" \t\r"));
    if (rest_.starts_with(';')) skip_until(rest_.find('\n'));
    size_t length = 0;
    while (length < rest_.size() && is_in_word(rest_[length])) ++length;
    if (rest_.starts_with('"')) length = rest_.find('"', 1) + 1;
    token_ = rest_.substr(0, std::max<size_t>(length, 1));
    rest_.remove_prefix(token_.size());
    return taken;
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    take();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(token == "\n" ? "the end of the line" : concat('\'', token, '\''));
  }

  [[noreturn]] void fail(std::string_view message) const {
    throw CompileError(concat("line ", line_, ": ", message));
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    const bool at_end = token_.empty() || token_ == "\n";
    fail(concat("expected ", wanted, ", found ", at_end ? "nothing" : concat('\'', token_, '\'')));
  }

 private:
  static bool is_in_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_.%^!+-").find(c) != std::string_view::npos;
  }
  void skip_until(size_t position) { rest_.remove_prefix(std::min(position, rest_.size())); }

  std::string_view rest_;
  std::string_view token_;
  unsigned line_ = 1;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text) {
    for (unsigned op = 0; op < kOpCount; ++op) ops_[kOpInfo[op].name] = static_cast<Op>(op);
  }

  Shader run() {
    for (skip_blank_lines(); !in_.peek().empty(); skip_blank_lines()) {
      if (in_.accept("shader")) {
        header();
      } else if (in_.accept("variable")) {
        variable();
      } else {
        if (shader_.functions.emplace_back(instruction(0))->op != Op::function)
          in_.fail("expected a function");
      }
    }
    if (shader_.functions.empty()) in_.unexpected("a function");
    return std::move(shader_);
  }

 private:
  using Definitions = std::vector<std::pair<std::string_view, Type>>;

  void skip_blank_lines() {
    while (in_.peek() == "\n") in_.take();
  }
  bool at_word() const {
    return !in_.peek().empty() && std::isalpha(static_cast<unsigned char>(in_.peek()[0])) != 0;
  }

  template <class Number, class... Format>
  Number number_in(std::string_view text, Format... format) const {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, format...);
    if (error != std::errc{} || end != text.data() + text.size()) in_.fail(concat("bad number '", text, "'"));
    return value;
  }
  uint32_t number() { return number_in<uint32_t>(in_.take()); }

  unsigned extent(uint32_t value) const {
    if (value == 0 || value > kMaxExtent) in_.fail(concat("a size must be from 1 to ", kMaxExtent));
    return value;
  }

  std::string quoted() {
    if (in_.peek().size() < 2 || !in_.peek().starts_with('"')) in_.unexpected("a quoted name");
    const std::string_view token = in_.take();
    return std::string(token.substr(1, token.size() - 2));
  }

  uint32_t one_of(std::span<const std::string_view> names) {
    std::string listed;
    for (uint32_t i = 0; i < names.size(); ++i) {
      if (in_.accept(names[i])) return i;
      listed += concat(i == 0 ? "one of " : ", ", names[i]);
    }
    in_.unexpected(listed);
  }

  bool setting(std::string_view key) {
    if (!in_.accept(key)) return false;
    in_.expect("=");
    return true;
  }

  void header() {
    shader_.name = quoted();
    if (setting("workgroup")) {
      for (unsigned axis = 0; axis == 0 || (axis < 3 && in_.accept(",")); ++axis) {
        shader_.workgroup_size[axis] = extent(number());
      }
    }
    if (setting("subgroup")) shader_.subgroup_size = extent(number());
    if (setting("shared")) shader_.shared_size = number();
    if (setting("local")) shader_.local_size = number();
    if (setting("arguments")) shader_.argument_size = number();
    in_.expect("\n");
  }

  void variable() {
    Variable variable{.name = quoted()};
    if (setting("space")) variable.space = static_cast<Space>(one_of(info(Attribute::space).names));
    if (setting("size")) variable.size = number();
    if (setting("align")) variable.align = extent(number());
    if (setting("alias")) variable.alias_group = number();
    shader_.add_variable(std::move(variable));
    in_.expect("\n");
  }

  Scalar scalar(std::string_view text) const {
    for (auto type = Scalar::boolean; type <= Scalar::f64; type = Scalar(static_cast<unsigned>(type) + 1)) {
      if (name(type) == text) return type;
    }
    in_.fail(concat("unknown type '", text, "'"));
  }

  Type type() {
    const std::string_view word = in_.take();
    if (word != "matrix" && word != "cmat") {
      const size_t times = word.find('x');
      if (times == std::string_view::npos) return scalar(word);
      return {scalar(word.substr(0, times)), extent(number_in<uint32_t>(word.substr(times + 1)))};
    }
    auto next = [&](auto read) {
      in_.expect(",");
      return read();
    };
    in_.expect("<");
    Type result = Type::matrix(scalar(in_.take()), 1, 1);
    if (word == "cmat") result.scope = next([&] { return Scope(one_of(info(Attribute::scope).names)); });
    result.rows = next([&] { return extent(number()); });
    result.columns = next([&] { return extent(number()); });
    if (word == "cmat") {
      const std::string_view uses[] = {name(Use::a), name(Use::b), name(Use::accumulator)};
      result.use = next([&] { return Use(one_of(uses)); });
      result.form = Form::cmat;
    }
    in_.expect(">");
    return result;
  }

  Value named(std::string_view text) const {
    const auto found = names_.find(text);
    if (found == names_.end()) in_.fail(concat("'", text, "' is not defined"));
    return found->second;
  }

  bool at_operand() const {
    const std::string_view token = in_.peek();
    if (token == "true" || token == "false" || token == "undef") return true;
    return !token.empty() && std::string_view("%-0123456789").find(token[0]) != std::string_view::npos;
  }

  Value operand() {
    if (!at_operand()) in_.unexpected("an operand");
    const std::string_view text = in_.take();
    if (text.starts_with('%')) return named(text);
    if (text == "true" || text == "false") return shader_.constant(Scalar::boolean, text == "true");
    if (text == "undef") {
      in_.expect(":");
      return shader_.undef(type());
    }
    const bool is_hexadecimal = text.starts_with("0x");
    const bool is_real = !is_hexadecimal && text.find_first_of(".e") != std::string_view::npos;
    const Scalar element = in_.accept(":") ? scalar(in_.take()) : is_real ? Scalar::f32 : Scalar::i32;
    if (is_hexadecimal) return shader_.constant(element, number_in<uint64_t>(text.substr(2), 16));
    if (!is_float(element)) return shader_.constant(element, number_in<int64_t>(text));
    const double value = element == Scalar::f64 ? number_in<double>(text) : number_in<float>(text);
    return shader_.constant(element, float_bits(element, value));
  }

  Op op() {
    const auto found = ops_.find(in_.peek());
    if (found == ops_.end()) in_.unexpected("an op");
    in_.take();
    return found->second;
  }

  uint32_t attribute_value(const AttributeInfo& attribute) {
    switch (attribute.kind) {
      case AttributeInfo::Kind::number: return number();
      case AttributeInfo::Kind::op: return static_cast<uint32_t>(op());
      case AttributeInfo::Kind::choice: return one_of(attribute.names);
      case AttributeInfo::Kind::mask: break;
    }
    uint32_t bits = 1U << one_of(attribute.names);
    while (in_.accept("|")) bits |= 1U << one_of(attribute.names);
    return bits;
  }

  void attributes(Instr* instr) {
    const std::span<const Attribute> known = info(instr->op).attributes;
    while (at_word()) {
      const auto found = std::ranges::find_if(known, [&](Attribute a) { return setting(info(a).name); });
      if (found == known.end())
        in_.fail(concat(info(instr->op).name, " has no attribute '", in_.peek(), "'"));
      instr->slots[instr->slot(*found)] = attribute_value(info(*found));
    }
    if (in_.accept("!exact")) instr->mode = instr->mode | Mode::exact;
    if (in_.accept("!keep_specials")) instr->mode = instr->mode | Mode::keep_specials;
    if (in_.accept("!no_wrap")) instr->mode = instr->mode | Mode::no_wrap;
  }

  Definitions definitions() {
    Definitions found;
    for (bool more = in_.peek().starts_with('%'); more; more = in_.accept(",")) {
      const std::string_view text = in_.take();
      in_.expect(":");
      found.emplace_back(text, type());
    }
    return found;
  }

  std::string_view label() {
    if (!in_.peek().starts_with('^')) in_.unexpected("a ^label");
    return in_.take();
  }

  void regions(Instr* instr, unsigned depth) {
    if (depth > kMaxDepth) in_.fail(concat("regions nest deeper than the limit of ", kMaxDepth));
    if (in_.accept("(")) {
      for (auto [text, param_type] : definitions()) names_[text] = shader_.add_param(instr, param_type);
      in_.expect(")");
    }
    for (Region& region : instr->regions()) {
      if (&region != &instr->region()) in_.expect("else");
      in_.expect("{");
      for (skip_blank_lines(); !in_.accept("}"); skip_blank_lines()) {
        region.insert_before(nullptr, instruction(depth + 1));
      }
    }
  }

  Instr* instruction(unsigned depth) {
    const Definitions defined = definitions();
    if (!defined.empty()) in_.expect("=");
    const Op opcode = op();
    if (opcode < Op::function) in_.fail(concat(info(opcode).name, " is not an instruction"));
    const bool has_results = is(opcode, Trait::construct) && !is(opcode, Trait::callback);
    if (!has_results && defined.size() > 1) in_.fail("only a construct has several results");
    Instr* instr = shader_.create({opcode}, has_results || defined.empty() ? Type{} : defined[0].second, {});

    if (instr->is(Trait::jump)) instr->set_target(named(label()));
    if (!instr->regions().empty()) names_[label()] = instr;
    for (bool more = at_operand(); more; more = in_.accept(",")) shader_.add_arg(instr, operand());
    attributes(instr);
    if (!instr->regions().empty()) regions(instr, depth);
    for (auto [text, result_type] : defined)
      names_[text] = has_results ? shader_.add_result(instr, result_type) : instr;
    if (!in_.peek().empty() && in_.peek() != "}") in_.expect("\n");
    return instr;
  }

  Lexer in_;
  Shader shader_;
  std::unordered_map<std::string_view, Op> ops_;
  std::unordered_map<std::string_view, Instr*> names_;
};

}  // namespace

Shader parse(std::string_view text) { return Parser(text).run(); }

}  // namespace tessera::ir
