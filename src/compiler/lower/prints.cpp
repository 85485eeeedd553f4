// Reserves a log entry for each debug_print, and fills it.
#include "compiler/lower/prints.h"

#include <cstddef>

#include "compiler/ir/walk.h"

namespace tessera::lower {
namespace {

using namespace ir;

Value widen(Builder& b, Value value) {
  if (value->type.scalar == Scalar::boolean) return b.select(value, b.i64(1), 0);
  if (!is_float(value->type.scalar)) return b.u2u(Scalar::i64, value);
  if (value->type.scalar != Scalar::f64) value = b.f2f(Scalar::f64, b.f2f(Scalar::f32, value));
  return b.bitcast(Scalar::i64, value);
}

void append_entry(Builder& b, const Instr* print, ReportLayout& layout) {
  PrintFormat& format = layout.formats.emplace_back(PrintFormat{b.shader.strings[print->index()]});
  Values words;
  for (Value argument : print->args()) {
    format.arguments.push_back({argument->type.scalar, static_cast<uint8_t>(argument->type.rows)});
    for (Value component : b.components(argument)) words.push_back(widen(b, component));
  }

  Value buffer = report_buffer(b);
  const Address size = b.unchecked(buffer, offsetof(ReportHeader, log_size));
  // A full log's size stops growing, so that it cannot wrap around.
  b.if_then(b.ult(b.load(Scalar::i32, size, Space::global, 4, Access::coherent), kLogBytes + 1), [&] {
    Value start =
        b.atomic(Scalar::i32, size, b.i32(format.entry_bytes()), Op::iadd, Space::global, Scope::device);
    b.if_then(b.uge(kLogBytes, b.iadd(start, format.entry_bytes())), [&] {
      const Address entry = b.unchecked(buffer, b.iadd(start, layout.log_offset()));
      for (uint32_t i = 0; i < words.size(); ++i)
        b.store(b.advance(entry, 8 + 8 * i), words[i], Space::global, 8, Access::coherent);
      b.fence(Scope::device, Orders::global);
      b.store(entry, b.i64(layout.formats.size()), Space::global, 8, Access::ordered | Access::coherent);
    });
  });
}

}  // namespace

bool prints(Shader& shader, ReportLayout* layout) {
  return rewrite(shader, [&](Builder& b, Instr* instr) -> Value {
    if (instr->op != Op::debug_print) return nullptr;
    append_entry(b, instr, *layout);
    return b.undef();
  });
}

}  // namespace tessera::lower
