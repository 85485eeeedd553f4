// Builds the atomics that a target lacks from compare-and-exchange.
#include "compiler/ir/walk.h"
#include "compiler/lower/operations.h"

namespace tessera::lower {
namespace {

using namespace ir;

// It compares bits, so a NaN cannot make it spin. Out of bounds everything reads 0, and the first try ends
// it.
Value exchange_until_unchanged(Builder& b, const Instr* atomic) {
  const Scalar type = atomic->type.scalar;
  const Scalar bits = integer_of_size(bit_size(type));
  const Address address = atomic->address();
  Instr* loop =
      b.loop({b.load(bits, address, atomic->space(), byte_size(bits), Access::ordered)}, Unroll::never);
  b.fill(loop->region(), [&] {
    Value expected = loop->param(0);
    Value wanted = atomic->arg(Role::value);
    if (atomic->op == Op::atomic) wanted = b.alu(atomic->alu_op(), {b.bitcast(type, expected), wanted});
    Value found = b.atomic_compare_exchange(bits, address, expected, b.bitcast(bits, wanted), atomic->space(),
                                            atomic->scope());
    b.break_if(b.ieq(found, expected), loop, {found});
    b.continue_(loop, {found});
    return Values{};
  });
  return b.bitcast(type, loop->result(0));
}

}  // namespace

bool atomics(Shader& shader, const Capabilities& caps) {
  return rewrite(shader, [&](Builder& b, Instr* instr) -> Value {
    if ((instr->op != Op::atomic && instr->op != Op::atomic_exchange) || caps.has(instr)) return nullptr;
    b.mode = Mode::exact | Mode::keep_specials;
    return exchange_until_unchanged(b, instr);
  });
}

}  // namespace tessera::lower
