<%
import json
import pathlib

def grammar(name):
    return json.loads(pathlib.Path(grammars, f"{name}.grammar.json").read_text(encoding="utf-8"))

def has(instruction, kind):
    return str(any(operand["kind"] == kind for operand in instruction.get("operands", []))).lower()

core = grammar("spirv.core")
instructions = {i["opcode"]: i for i in reversed(core["instructions"])}
named = ("AddressingModel", "BuiltIn", "Dim", "ExecutionMode", "GroupOperation", "Scope", "StorageClass")
enumerants = [
    (kind["kind"], e["value"], e["enumerant"])
    for kind in core["operand_kinds"] if kind["kind"] in named for e in kind["enumerants"]
]
enumerants += [("GLSL.std.450", i["opcode"], i["opname"]) for i in grammar("extinst.glsl.std.450")["instructions"]]
%>\
#include "compiler/spirv/grammar.h"

namespace tessera::spirv {
namespace {

struct Enumerant {
  const char* kind;
  uint32_t value;
  const char* name;
};

constexpr Enumerant kEnumerants[] = {
% for kind, value, name in enumerants:
    {"${kind}", ${value}, "${name}"},
% endfor
};

}  // namespace

OpcodeInfo opcode_info(uint32_t opcode) {
  switch (opcode) {
% for opcode, i in sorted(instructions.items()):
    case ${opcode}: return {"${i["opname"]}", ${has(i, "IdResultType")}, ${has(i, "IdResult")}};
% endfor
    default: return {};
  }
}

std::string enumerant_name(std::string_view kind, uint32_t value) {
  for (const Enumerant& enumerant : kEnumerants) {
    if (enumerant.value == value && enumerant.kind == kind) return enumerant.name;
  }
  return std::to_string(value);
}

}  // namespace tessera::spirv
