<%!
from compiler.sm90.generate import Tables
from compiler.sm90.isa import SPECIAL_REGISTERS
%>\
<% tables = Tables() %>\
#include "compiler/sm90/table.h"

namespace tessera::sm90 {
namespace {

constexpr uint8_t kSizes[] = {${", ".join(map(str, tables.sizes.entries))}};
% for type, pool in ("Slot", tables.slots), ("Form", tables.forms), ("Choice", tables.choices), ("ModifierInfo", tables.modifiers):

constexpr ${type} ${pool.name}[] = {
% for entry in pool.entries:
    ${entry},
% endfor
};
% endfor

constexpr OpcodeInfo kOpcodes[] = {
% for row in tables.rows:
    ${row},
% endfor
};

}  // namespace

const OpcodeInfo& info(Opcode opcode) { return kOpcodes[static_cast<unsigned>(opcode)]; }

std::string_view name(SpecialRegister special) {
  switch (special) {
% for name in SPECIAL_REGISTERS:
    case SpecialRegister::${name.lower().replace(".", "_")}: return "SR_${name}";
% endfor
  }
  return "SR_UNKNOWN";
}

}  // namespace tessera::sm90
