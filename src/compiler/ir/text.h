// The IR's text form, which prints and parses back:
//
//   shader "sum" workgroup=64,1,1 subgroup=32
//   variable "tile" space=shared size=256 align=4
//   function ^main {
//     %base: i64 = variable_base variable=0
//     %total: f32 = loop ^sum 0, 0.0 unroll=automatic (%i: i32, %sum: f32) {
//       %done: bool = uge %i, 256
//       if ^test %done {
//         break ^sum %sum
//       } else {
//         break ^test
//       }
//       %x: f32 = load %base, %i, 256, true space=shared align=4
//       %next: i32 = iadd %i, 4
//       %more: f32 = fadd %sum, %x !exact
//       continue ^sum %next, %more
//     }
//     break ^main
//   }
//
// A literal is an i32, an f32 or a bool unless it says otherwise (1:i64, 0.5:f16, undef:f32x4); a float in
// hexadecimal is a bit pattern. An attribute that is left out is 0. A comment runs from ; to the line's end.
#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/ir.h"

namespace tessera::ir {

// With `mark`, that instruction's line is followed by the note.
std::string print(const Shader& shader, const Instr* mark = nullptr, std::string_view note = {});

// Throws CompileError, naming the line. The result has not been validated.
Shader parse(std::string_view text);

}  // namespace tessera::ir
