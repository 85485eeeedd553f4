// Writes the IR's text form.
#include <charconv>
#include <cmath>

#include "compiler/ir/text.h"
#include "util/text.h"

namespace tessera::ir {
namespace {

template <class... Arguments>
std::string digits(Arguments... arguments) {
  char buffer[32];
  return {buffer, std::to_chars(buffer, buffer + sizeof buffer, arguments...).ptr};
}

std::string constant_text(const Instr* constant) {
  const Scalar type = constant->type.scalar;
  if (type == Scalar::boolean) return constant->bits() != 0 ? "true" : "false";
  const std::string suffix = concat(':', name(type));
  if (is_integer(type)) return concat(constant->signed_value(), type == Scalar::i32 ? "" : suffix);
  const double value = constant->float_value();
  if (!std::isfinite(value)) return concat("0x", digits(constant->bits(), 16), suffix);
  std::string text = type == Scalar::f64 ? digits(value) : digits(static_cast<float>(value));
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return type == Scalar::f32 ? text : text + suffix;
}

std::string attribute_text(const AttributeInfo& attribute, uint32_t value) {
  switch (attribute.kind) {
    case AttributeInfo::Kind::number: return concat(value);
    case AttributeInfo::Kind::op: return concat(info(static_cast<Op>(value)).name);
    case AttributeInfo::Kind::choice: return concat(attribute.names[value]);
    case AttributeInfo::Kind::mask: break;
  }
  std::string text;
  for (size_t bit = 0; bit < attribute.names.size(); ++bit) {
    if ((value >> bit & 1) != 0) text += concat(text.empty() ? "" : "|", attribute.names[bit]);
  }
  return text;
}

std::string quoted(std::string text) {
  for (char& character : text) {
    if (character == '"' || static_cast<unsigned char>(character) < ' ') character = '_';
  }
  return concat('"', text, '"');
}

class Printer {
 public:
  Printer(const Shader& shader, const Instr* mark, std::string_view note)
      : shader_(shader), mark_(mark), note_(note), numbers_(shader), labels_(shader) {}

  std::string run() {
    const auto& size = shader_.workgroup_size;
    out_ = concat("shader ", quoted(shader_.name), " workgroup=", size[0], ',', size[1], ',', size[2],
                  " subgroup=", shader_.subgroup_size);
    if (shader_.shared_size != 0) out_ += concat(" shared=", shader_.shared_size);
    if (shader_.local_size != 0) out_ += concat(" local=", shader_.local_size);
    if (shader_.argument_size != 0) out_ += concat(" arguments=", shader_.argument_size);
    out_ += '\n';
    for (const Variable& variable : shader_.variables) {
      out_ += concat("variable ", quoted(variable.name),
                     " space=", attribute_text(info(Attribute::space), static_cast<uint32_t>(variable.space)),
                     " size=", variable.size, " align=", variable.align);
      out_ += variable.alias_group != 0 ? concat(" alias=", variable.alias_group, '\n') : "\n";
    }
    for (const Instr* function : shader_.functions) instruction(function, 0);
    return std::move(out_);
  }

 private:
  // Values and labels are numbered as they appear, so the text does not depend on the shader's past.
  void value(const Instr* instr) {
    if (instr->is_constant()) {
      out_ += constant_text(instr);
    } else if (instr->is_undef()) {
      out_ += concat("undef:", instr->type);
    } else {
      if (numbers_[instr] == 0) numbers_[instr] = ++value_count_;
      out_ += concat('%', numbers_[instr] - 1);
    }
  }

  void label(const Instr* construct) {
    if (labels_[construct] == 0) labels_[construct] = ++label_count_;
    out_ += concat(" ^", labels_[construct] - 1);
  }

  void definitions(ValueSpan values) {
    for (const Instr* defined : values) {
      if (defined != values.front()) out_ += ", ";
      value(defined);
      out_ += concat(": ", defined->type);
    }
  }

  void operands(const Instr* instr) {
    for (unsigned i = 0; i < instr->arg_count(); ++i) {
      out_ += i == 0 ? " " : ", ";
      value(instr->arg(i));
    }
    for (Attribute attribute : info(instr->op).attributes) {
      const std::string text = attribute_text(info(attribute), instr->slots[instr->slot(attribute)]);
      if (!text.empty()) out_ += concat(' ', info(attribute).name, '=', text);
    }
    if (any(instr->mode & Mode::exact)) out_ += " !exact";
    if (any(instr->mode & Mode::keep_specials)) out_ += " !keep_specials";
    if (any(instr->mode & Mode::no_wrap)) out_ += " !no_wrap";
  }

  void instruction(const Instr* instr, unsigned indent) {
    out_.append(indent, ' ');
    const bool has_results = instr->is(Trait::construct) && !instr->results().empty();
    if (has_results || !instr->type.is_none()) {
      definitions(has_results ? instr->results() : ValueSpan{const_cast<Instr*>(instr)});
      out_ += " = ";
    }
    out_ += info(instr->op).name;
    if (instr->is(Trait::jump)) label(instr->target());
    if (!instr->regions().empty()) label(instr);
    operands(instr);
    if (instr->is(Trait::construct) && !instr->params().empty()) {
      out_ += " (";
      definitions(instr->params());
      out_ += ')';
    }
    out_ += instr->regions().empty() ? "\n" : " {\n";
    if (instr == mark_) out_ += concat("; ^^^ ", note_, '\n');
    for (const Region& region : instr->regions()) {
      for (const Instr* inner : region) instruction(inner, indent + 2);
      out_.append(indent, ' ');
      out_ += &region == &instr->regions().back() ? "}\n" : "} else {\n";
    }
  }

  const Shader& shader_;
  const Instr* mark_;
  std::string_view note_;
  std::string out_;
  ValueMap<uint32_t> numbers_;
  ValueMap<uint32_t> labels_;
  uint32_t value_count_ = 0;
  uint32_t label_count_ = 0;
};

}  // namespace

std::string print(const Shader& shader, const Instr* mark, std::string_view note) {
  return Printer(shader, mark, note).run();
}

}  // namespace tessera::ir
