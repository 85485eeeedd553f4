<%! from compiler.x86.isa import INSTRUCTIONS %>\
#include "compiler/x86/machine.h"

namespace tessera::x86 {

const OpcodeInfo kOpcodeInfo[kOpcodeCount] = {
% for i in INSTRUCTIONS:
<%
    flags = " | ".join("k" + flag.title().replace("_", "") for flag in sorted(i.flags))
    operands = ", ".join(f"{{Field::{o.field}, Class::{o.register_class}, {o.memory_size}}}" for o in i.operands)
%>\
  {"${i.mnemonic}", "${i.evex_mnemonic}", ${flags},
   ${i.prefix}, ${i.map}, ${hex(i.opcode)}, ${i.digit}, ${sum(i.widths)}, ${i.broadcast}, ${i.latency},
   ${len(i.operands)}, {${operands}}},
% endfor
};

const backend::OpcodeInfo kMachineOpcodes[kOpcodeCount] = {
% for i in INSTRUCTIONS:
  {.name = "${i.name}", .flags = ${"backend::kCommutable" if i.commutable else 0},
   .tied_source = ${0 if i.two_address and not i.commutable else -1}, .latency = ${i.latency}},
% endfor
};

}  // namespace tessera::x86
