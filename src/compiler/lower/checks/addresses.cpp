// Finds accesses that are out of bounds or misaligned.
#include <algorithm>
#include <cstddef>

#include "compiler/lower/checks/checker.h"
#include "util/text.h"

namespace tessera::checks {
namespace {

using namespace ir;

Value full_address(Builder& b, const Address& address) {
  return b.iadd(address.base, b.u2u(Scalar::i64, address.offset));
}

Value is_physical(Builder& b, const Instr* access) {
  Value limit = access->arg(Role::limit);
  return access->space() != Space::global || limit->op == Op::descriptor_read ? b.boolean(false)
                                                                              : b.ieq(limit, kNoLimit);
}

// The limit that the live buffer around a device address gives it, by binary search; 0 if there is none.
Value find_limit(Checker& checker, const Address& address) {
  Builder& b = checker.b;
  const auto read = [&](const Address& at) { return b.load(Scalar::i64, at, Space::global, 8); };
  Value ranges = read(b.unchecked(read(checker.in_buffer(offsetof(ReportHeader, live_ranges)))));
  const auto field = [&](Value index, uint32_t offset) {
    return read(b.unchecked(ranges, b.iadd(b.imul(index, sizeof(AddressRange)), offset)));
  };
  Value wanted = full_address(b, address);
  Value count = b.u2u(Scalar::i32, field(b.i32(0), offsetof(AddressRange, end)));

  // The last range that begins at or before the address is among the `size` from `first` on.
  Instr* search = b.loop({b.i32(0), b.iadd(count, 1)}, Unroll::never);
  b.fill(search->region(), [&] {
    Value first = search->param(0), size = search->param(1), half = b.ushr(size, 1);
    b.break_if(b.ieq(half, 0), search, {first});
    Value middle = b.iadd(first, half);
    Value is_before = b.ult(wanted, field(middle, offsetof(AddressRange, begin)));
    b.continue_(search, {b.select(is_before, first, middle), b.isub(size, half)});
    return Values{};
  });
  Value end = field(search->result(0), offsetof(AddressRange, end));
  Value limit = b.u2u(Scalar::i32, b.umin(b.isub(end, address.base), kNoLimit - 1));
  return b.select(b.iand(b.ine(search->result(0), 0), b.ult(wanted, end)), limit, 0);
}

void report_past_limit(Checker& checker, const Instr* access, const Address& address,
                       bool by_device_address) {
  Builder& b = checker.b;
  Value is_fault = cmat::both(b, address.enable, is_past_limit(b, address, access_bytes(access)));
  if (is_fault->equals(0)) return;
  if (!by_device_address) {
    const std::string problem =
        concat("reaches byte {0} of ", checker.memory_name(access), ", which has {1} bytes");
    return checker.report_if(is_fault, access, Fault::out_of_bounds, problem,
                             {address.offset, address.limit});
  }
  const uint32_t site =
      checker.site(access, Fault::out_of_bounds, "at device address {address} is outside any live buffer");
  checker.report_if(is_fault, site, [&] {
    Value full = full_address(b, address);
    return Values{b.u2u(Scalar::i32, full), b.high32(full)};
  });
}

// Without a clamp mode, every element must be inside the tensor: none may be one that a clamp would drop.
void check_tensor_dimensions(Checker& checker, const Instr* access) {
  Builder& b = checker.b;
  Instr* clamped = b.shader.create(*access, access->type, access->args());
  clamped->set_clamp_mode(ClampMode::constant);
  checker.for_each_element(clamped, [&](const cmat::TensorElement& element) {
    checker.report_if(cmat::both(b, element.is_outside, b.inot(element.is_clipped)), access,
                      Fault::out_of_bounds,
                      concat("leaves the dimensions of its tensor in ", checker.memory_name(access),
                             ", and has no clamp mode"));
  });
}

}  // namespace

void check_bounds(Checker& checker, Instr* access) {
  Builder& b = checker.b;
  checker.before(access);
  Address address = access->address();
  Value physical = is_physical(b, access);
  if (physical->equals(0) && address.limit->equals(kNoLimit)) return;
  // With a limit, a stray access is dropped like any other, and the host survives it.
  address.limit = cmat::choose(
      b, physical, [&] { return Values{find_limit(checker, address)}; },
      [&] { return Values{address.limit}; })[0];
  access->set_address(address);

  if (!access->is(Trait::cooperative))
    return report_past_limit(checker, access, address, physical->equals(1));
  if (access->has(Attribute::clamp_mode) && access->clamp_mode() == ClampMode::undefined) {
    check_tensor_dimensions(checker, access);
  }
  // A decode function's own loads are checked.
  if (access->op == Op::cmat_load_blocks) return;
  checker.for_each_element(access, [&](const cmat::TensorElement& element) {
    report_past_limit(checker, access, element.address, physical->equals(1));
  });
}

void check_alignment(Checker& checker, Instr* access) {
  Builder& b = checker.b;
  checker.before(access);
  const Address address = access->address();
  const bool is_matrix = access->op == Op::cmat_load || access->op == Op::cmat_store;
  if (!is_matrix && (access->is(Trait::cooperative) || !is_physical(b, access)->equals(1))) return;

  uint32_t align = access->has(Attribute::align) ? access->align() : access_bytes(access);
  if (is_matrix) {
    // VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986
    const Type type = matrix_type(access);
    align =
        std::min(16U, byte_size(type.scalar) * (access->layout() == Major::row ? type.columns : type.rows));
  }
  const auto check = [&](Value bytes, const std::string& problem) {
    Value rest = b.umod(bytes, align);
    checker.report_if(cmat::both(b, address.enable, b.ine(rest, 0)), access, Fault::misaligned, problem,
                      {bytes, rest});
  };
  const std::string memory = checker.memory_name(access);
  check(access->space() == Space::global ? b.u2u(Scalar::i32, full_address(b, address)) : address.offset,
        concat("in ", memory, " starts {1} bytes past a multiple of ", align));
  if (is_matrix) {
    check(access->arg(Role::stride),
          concat("in ", memory, " has a stride of {0} bytes, which is no multiple of ", align));
  }
}

}  // namespace tessera::checks
