<%!
import compiler.ir.ops
from compiler.sm90.ops import SELECTIONS
%>\
#include "compiler/sm90/selector.h"

namespace tessera::sm90 {

bool Selector::select_intrinsic(ir::Value instr) {
  switch (instr->op) {
% for name, selection in SELECTIONS.items():
    case ir::Op::${name}: select_row(instr, Opcode::${selection.row}, ${selection.modifiers}); return true;
% endfor
    default: return false;
  }
}

}  // namespace tessera::sm90
