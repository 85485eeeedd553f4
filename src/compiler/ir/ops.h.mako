<%!
from compiler.ir.ops import ATTRIBUTES, OPS, ROLES
from compiler.ir.table import CLASSES, MAX_ATTRIBUTES, SCALARS, Trait
%>\
#pragma once

#include <cassert>
#include <cstdint>
#include <span>
#include <string_view>

#include "util/enum_mask.h"

namespace tessera::ir {

enum class Op : uint16_t {
% for op in OPS.values():
  ${op.cpp_name},${"  // " + op.doc if op.doc else ""}
% endfor
};
inline constexpr unsigned kOpCount = ${len(OPS)};

enum class Trait : uint32_t {
% for name, trait in Trait.__members__.items():
  ${name.lower()} = ${trait.value},
% endfor
};
TESSERA_ENUM_MASK(Trait)

// Operands' names.
enum class Role : uint8_t { ${", ".join(ROLES)} };

enum class Constraint : uint8_t { ${", ".join(CLASSES + SCALARS)} };

enum class Attribute : uint8_t { ${", ".join(ATTRIBUTES)} };
inline constexpr unsigned kAttributeCount = ${len(ATTRIBUTES)};

% for attribute in {a.cpp_type: a for a in ATTRIBUTES.values() if a.names}.values():
% if attribute.is_mask:
enum class ${attribute.cpp_type} : uint8_t { none = 0, ${", ".join(f"{name} = {1 << bit}" for bit, name in enumerate(attribute.names))} };
TESSERA_ENUM_MASK(${attribute.cpp_type})
% else:
enum class ${attribute.cpp_type} : uint8_t { ${", ".join(attribute.names)} };
% endif
% endfor

struct AttributeInfo {
  enum class Kind : uint8_t { number, op, choice, mask };
  std::string_view name;
  Kind kind;
  std::span<const std::string_view> names;
};

struct OperandInfo {
  Role role;
  Constraint constraint;
};

struct OpInfo {
  std::string_view name;
  Trait traits;
  Constraint result;
  uint8_t region_count;
  std::span<const OperandInfo> operands;
  std::span<const Attribute> attributes;
  int8_t slots[kAttributeCount];  // where each attribute is kept, or -1
};

extern const OpInfo kOpInfo[kOpCount];
extern const AttributeInfo kAttributeInfo[kAttributeCount];

inline const OpInfo& info(Op op) { return kOpInfo[static_cast<unsigned>(op)]; }
inline const AttributeInfo& info(Attribute attribute) { return kAttributeInfo[static_cast<unsigned>(attribute)]; }
// Whether the op has any of the traits.
inline bool is(Op op, Trait traits) { return any(kOpInfo[static_cast<unsigned>(op)].traits & traits); }

// An op with its attributes.
struct Operation {
  static constexpr unsigned kSlotCount = ${MAX_ATTRIBUTES};
  Op op;
  uint32_t slots[kSlotCount];

  bool is(Trait traits) const { return ir::is(op, traits); }
  bool has(Attribute attribute) const { return info(op).slots[static_cast<unsigned>(attribute)] >= 0; }
  unsigned slot(Attribute attribute) const {
    assert(has(attribute));
    return info(op).slots[static_cast<unsigned>(attribute)];
  }

% for a in ATTRIBUTES.values():
  ${a.cpp_type} ${a.name}() const { return static_cast<${a.cpp_type}>(slots[slot(Attribute::${a.name})]); }
  void set_${a.name}(${a.cpp_type} value) { slots[slot(Attribute::${a.name})] = static_cast<uint32_t>(value); }
% endfor
};

}  // namespace tessera::ir
