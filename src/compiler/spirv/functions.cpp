// Functions and calls.
#include <algorithm>

#include "compiler/size_limits.h"
#include "compiler/spirv/reader.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

uint32_t find_instance(Reader& r, Id function, std::vector<Place> places) {
  for (auto [found, end] = r.instances_of.equal_range(function); found != end; ++found) {
    r.spend(1 + places.size());
    if (r.instances[found->second].places == places) return found->second;
  }
  const Type& type = function_type(r, function);
  ir::Instr* instr = r.shader.add_function();
  for (const Member& parameter : type.members) {
    r.spend(parameter.type->leaves);
    for_each_leaf(*parameter.type, [&](ir::Type leaf) { r.shader.add_param(instr, leaf); });
  }
  r.spend(type.element->leaves);
  for_each_leaf(*type.element, [&](ir::Type leaf) { r.shader.add_result(instr, leaf); });
  r.instances.push_back({r.module.definition(function, r.in), std::move(places)});
  return r.instances_of.emplace(function, r.instances.size() - 1)->second;
}

void read_instance(Reader& r, uint32_t index) {
  Instance& instance = r.instances[index];
  const uint32_t values_before = r.shader.value_count();
  r.set_instance(index);
  r.enter(r.shader.functions[index]);
  r.start(instance.declaration);
  const Type& type = function_type(r, r.in.result);
  ValueSpan params = r.function()->params();
  uint32_t count = 0;
  for (r.start(r.module.after(r.in)); r.in.opcode != spv::OpLabel; r.start(r.module.after(r.in))) {
    r.require(r.in.opcode != spv::OpFunctionEnd, "the function has no body");
    if (r.in.opcode == spv::OpLine) r.set_line(r.in);
    if (r.module.is_annotation(r.in)) continue;
    r.require(r.in.opcode == spv::OpFunctionParameter && count < type.count, "a label should stand here");
    const Type& parameter = *type.members[count].type;
    r.define(Object{&parameter, r.copy(params.first(parameter.leaves)), instance.places[count++]});
    params = params.subspan(parameter.leaves);
  }
  r.require(count == type.count, "the function lacks a parameter");
  read_body(r, Instruction(r.in));
  instance.size = r.shader.value_count() - values_before;
}

// Adds up size and nesting from the callees to the entry point. What is never reached is on a cycle.
void check_inlined_size(Reader& r) {
  std::vector<uint32_t> callers(r.instances.size());
  for (const Instance& instance : r.instances) {
    for (const Instance::Call& call : instance.calls) ++callers[call.callee];
  }
  std::vector<uint32_t> order;
  if (callers[0] == 0) order.push_back(0);
  for (size_t i = 0; i < order.size(); ++i) {
    for (const Instance::Call& call : r.instances[order[i]].calls) {
      if (--callers[call.callee] == 0) order.push_back(call.callee);
    }
  }
  for (size_t i = 0; i < callers.size(); ++i) {
    r.instances[i].declaration.require(callers[i] == 0, "it is reached through recursion");
  }
  for (size_t i = order.size(); i-- > 0;) {
    Instance& caller = r.instances[order[i]];
    for (const Instance::Call& call : caller.calls) {
      caller.size += r.instances[call.callee].size;
      caller.nesting = std::max(caller.nesting, call.nesting + 1 + r.instances[call.callee].nesting);
      if (caller.size > kMaxInstructions) {
        caller.declaration.fail(
            concat("its inlined size is over the limit of ", kMaxInstructions, " instructions"));
      }
      if (caller.nesting > kMaxNesting) {
        caller.declaration.fail(concat("its calls nest deeper than the limit of ", kMaxNesting));
      }
    }
  }
}

}  // namespace

const Type& function_type(const Reader& r, Id function) {
  const Type& type = r.type(r.module.definition(function, r.in, spv::OpFunction)[1]);
  r.require(type.kind == Kind::function, "a function's type is not an OpTypeFunction");
  return type;
}

Object call(Reader& r, Id function, std::span<const Object> arguments) {
  const Type& type = function_type(r, function);
  r.require(arguments.size() == type.count, "the function takes a different number of arguments");
  std::vector<Place> places;
  Values args;
  for (const Object& argument : arguments) {
    r.require_shape(*argument.type, *type.members[places.size()].type);
    r.require(argument.place.whole_cmat == nullptr, "a pointer into a cooperative matrix cannot be passed");
    const Leaves leaves = argument.in_memory != nullptr ? flatten(r, argument) : argument.leaves;
    args.insert(args.end(), leaves.begin(), leaves.end());
    places.push_back(argument.in_memory != nullptr ? Place{} : argument.place);
  }
  const uint32_t callee = find_instance(r, function, std::move(places));
  r.instance().calls.push_back({callee, r.nesting});
  return {type.element, r.copy(r.b.call(callee, args)->results()), default_place(r, *type.element)};
}

void read_call(Reader& r) {
  std::vector<Object> arguments;
  for (uint32_t i = 1; i < r.in.size(); ++i) arguments.push_back(r.operand(i));
  r.define(call(r, r.in[0], arguments));
}

void read_functions(Reader& r, const Instruction& entry) {
  r.start(entry);
  const Type& type = function_type(r, entry.result);
  r.require(type.count == 0 && type.element->kind == Kind::void_, "an entry point takes and returns nothing");
  find_instance(r, entry.result, {});
  for (uint32_t index = 0; index < r.instances.size(); ++index) read_instance(r, index);
  check_inlined_size(r);
  r.set_instance(0);
  r.enter(r.shader.entry());
  r.in_prologue([&] { initialize_globals(r); });
}

}  // namespace tessera::spirv
