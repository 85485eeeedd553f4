// Writes the built-in kernels as IR text.
#include "device/hopper/builtins.h"

#include <cstddef>
#include <string>

#include "tessera/compiler.h"
#include "util/text.h"

namespace tessera::hopper {
namespace {

std::string argument(std::string_view name, std::string_view type, size_t offset) {
  return concat('%', name, ": ", type, " = load %arguments, ", offset, ", -1, true space=argument align=4\n");
}

std::string_view unit_type(uint32_t unit) { return unit == 1 ? "i8" : unit == 4 ? "i32" : "i32x4"; }

// Defines %offset, and %inside for whether that is below the size.
std::string locate(uint32_t unit, size_t size_offset) {
  return concat(argument("size", "i32", size_offset),
                "%group: i32 = workgroup_id axis=0\n"
                "%lane: i32 = local_invocation_index\n"
                "%first: i32 = imul %group, ",
                kBuiltinInvocations,
                "\n%index: i32 = iadd %first, %lane\n"
                "%offset: i32 = imul %index, ",
                unit, "\n%inside: bool = ult %offset, %size\n");
}

std::string store(uint32_t unit) {
  return concat("store %to, %offset, -1, %inside, %data space=global align=", unit, '\n');
}

// Defines %SIDE as the start of this workgroup's row, from an address and the two pitches that follow it.
std::string row_start(const std::string& side, size_t offset) {
  std::string text = argument(side + "0", "i64", offset);
  for (int axis : {1, 2}) {
    const std::string name = concat(side, axis);
    text += concat(argument(name + "_pitch", "i64", offset + sizeof(uint64_t) * axis),    //
                   '%', name, "_id: i32 = workgroup_id axis=", axis, '\n',                //
                   '%', name, "_wide: i64 = u2u %", name, "_id\n",                        //
                   '%', name, "_step: i64 = imul %", name, "_wide, %", name, "_pitch\n",  //
                   '%', axis == 2 ? side : name, ": i64 = iadd %", side, axis - 1, ", %", name, "_step\n");
  }
  return text;
}

std::string copy(uint32_t unit) {
  return concat(locate(unit, offsetof(CopyArguments, size)), row_start("to", offsetof(CopyArguments, to)),
                row_start("from", offsetof(CopyArguments, from)), "%data: ", unit_type(unit),
                " = load %from, %offset, -1, %inside space=global align=", unit, '\n', store(unit));
}

std::string fill(uint32_t unit) {
  return concat(locate(unit, offsetof(FillArguments, size)),
                argument("to", "i64", offsetof(FillArguments, to)),
                "%phase: i32 = iand %offset, 15\n%data: ", unit_type(unit),
                " = load %arguments, %phase, 16, true space=argument align=4\n", store(unit));
}

std::string update() {
  return concat(locate(1, offsetof(UpdateArguments, size)),
                argument("to", "i64", offsetof(UpdateArguments, to)), "%place: i32 = iadd %offset, ",
                offsetof(UpdateArguments, data), "\n%data: i8 = load %arguments, %place, ",
                sizeof(UpdateArguments), ", true space=argument align=1\n", store(1));
}

// One store, so the host never sees the flag without the time.
std::string timestamp() {
  return concat(argument("to", "i64", offsetof(TimestampArguments, to)),
                "%time: i64 = clock scope=device\n"
                "%data: i64x2 = vec %time, 1:i64\n"
                "store %to, 0, -1, true, %data space=global align=16\n");
}

std::string body(Builtin which) {
  switch (which) {
    case Builtin::copy_1: return copy(1);
    case Builtin::copy_4: return copy(4);
    case Builtin::copy_16: return copy(16);
    case Builtin::fill_4: return fill(4);
    case Builtin::fill_16: return fill(16);
    case Builtin::update: return update();
    case Builtin::timestamp: break;
  }
  return timestamp();
}

}  // namespace

Kernel compile_builtin(Builtin which) {
  return compile_ir(
      concat("shader \"builtin\" workgroup=", which == Builtin::timestamp ? 1 : kBuiltinInvocations,
             ",1,1 subgroup=32\nfunction ^main {\n%arguments: i64 = push_constant_base\n", body(which),
             "break ^main\n}\n"),
      {.target = {.isa = Isa::sm90}});
}

}  // namespace tessera::hopper
