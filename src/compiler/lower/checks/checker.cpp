// Names sites and emits the code that fills their records.
#include "compiler/lower/checks/checker.h"

#include <utility>

#include "compiler/ir/walk.h"
#include "compiler/lower/prints.h"
#include "compiler/spirv/grammar.h"
#include "util/text.h"

namespace tessera::checks {
namespace {

using namespace ir;

const char* operation_name(const Instr* instr) {
  switch (instr->op) {
    case Op::load: return "a load";
    case Op::store: return "a store";
    case Op::barrier: return "a barrier";
    case Op::cmat_load: return "a matrix load";
    case Op::cmat_store: return "a matrix store";
    case Op::cmat_load_tensor:
    case Op::cmat_load_blocks: return "a tensor load";
    case Op::cmat_store_tensor: return "a tensor store";
    case Op::cmat_muladd: return "a matrix multiply";
    default: return instr->is(Trait::cooperative) ? "a matrix operation" : "an atomic operation";
  }
}

std::string in_quotes(const std::string& name) { return name.empty() ? "" : concat(" '", name, '\''); }

}  // namespace

Value Word::get() const {
  const Space space = b->shader.variables[variable].space;
  return b->load(Scalar::i32, b->address_of(variable), space, 4,
                 space == Space::shared ? Access::ordered : Access::none);
}

void Word::set(Operand value) const {
  b->store(b->address_of(variable), b->literal(Scalar::i32, value), b->shader.variables[variable].space, 4);
}

Checker::Checker(Shader& shader, ReportLayout& layout)
    : b(shader), layout_(layout), first_(shader.body().first) {
  for_each(shader.body(), [&](Instr* instr) { original.push_back(instr); });
  b.cursor = Cursor::before(first_);
  buffer_ = lower::report_buffer(b);
  invocation_ = b.local_invocation_index();
  // The start ends here, whatever is later put before the first instruction.
  first_ = b.local_invocation_index();
}

void Checker::at_start() {
  b.cursor = Cursor::before(first_);
  b.location = 0;
}

void Checker::before(Instr* instr) {
  b.cursor = Cursor::before(instr);
  b.location = instr->location;
}

void Checker::after(Instr* instr) {
  b.cursor = Cursor::after(instr);
  b.location = instr->location;
}

Word Checker::add_word(Space space, uint32_t initial) {
  const Word word{&b, b.shader.add_variable({"check", space, 4})};
  const Cursor cursor = std::exchange(b.cursor, Cursor::before(first_));
  if (space == Space::local) b.declare(word.variable);
  word.set(initial);
  if (space == Space::shared) b.barrier(Scope::workgroup, Orders::shared);
  b.cursor = cursor;
  return word;
}

std::string Checker::place(const Instr* instr) const {
  const Location& location = b.shader.locations[instr->location];
  const std::string& file = b.shader.strings[location.file];
  if (location.line != 0) return concat(file, file.empty() ? "line " : ":", location.line);
  if (location.spirv_word == 0) return "an unknown place";
  return concat(spirv::opcode_info(location.spirv_opcode).name, " (word ", location.spirv_word, ')');
}

uint32_t Checker::site(const Instr* instr, Fault fault, const std::string& problem) {
  FaultSite site{fault, place(instr), operation_name(instr), problem};
  const auto [found, is_new] =
      sites_.try_emplace({fault, site.place, site.operation, problem}, layout_.sites.size());
  if (is_new) layout_.sites.push_back(std::move(site));
  return found->second;
}

void Checker::report_if(Value is_fault, uint32_t site, FunctionRef<Values()> details) {
  if (is_fault->equals(0)) return;
  b.if_then(is_fault, [&] {
    const Address record = in_buffer(ReportLayout::record_offset(site));
    // The first fault is kept. Workgroups that find one at the same moment may each supply part of it.
    b.if_then(b.ieq(b.load(Scalar::i32, record, Space::global, 16, Access::coherent), 0), [&] {
      const Values words = details();
      if (!words.empty())
        b.store(b.advance(record, offsetof(FaultRecord, details)), b.vec(words), Space::global, 16);
      Value workgroup = b.vec({b.workgroup_id(0), b.workgroup_id(1), b.workgroup_id(2)});
      b.store(b.advance(record, offsetof(FaultRecord, workgroup)), workgroup, Space::global, 4);
      b.store(record, b.iadd(invocation_, 1), Space::global, 16, Access::ordered | Access::coherent);
    });
  });
}

void Checker::report_if(Value is_fault, const Instr* instr, Fault fault, const std::string& problem,
                        ValueSpan details) {
  if (is_fault->equals(0)) return;
  report_if(is_fault, site(instr, fault, problem), [&] { return Values(details.begin(), details.end()); });
}

std::string Checker::memory_name(const Instr* access) const {
  const Instr* base = access->arg(Role::base);
  const char* space = access->space() == Space::shared ? "shared" : "private";
  if (base->op == Op::variable_base)
    return concat(space, " variable", in_quotes(b.shader.variables[base->variable()].name));
  if (access->space() == Space::argument) return "the push constants";
  if (access->space() != Space::global) return concat(space, " memory");
  if (base->op == Op::constant_base) return "a constant array";
  if (base->op != Op::descriptor_read) return "a buffer";
  std::string name;
  for (const BindingName& known : b.shader.binding_names) {
    // Of several views of one binding, there is no telling which this was.
    if (known.set == base->set() && known.binding == base->binding())
      name += concat(name.empty() ? "" : " or", in_quotes(known.name));
  }
  return concat("buffer", name, " (set ", base->set(), ", binding ", base->binding(), ')');
}

void Checker::for_each_element(const Instr* access, FunctionRef<void(const cmat::TensorElement&)> visit) {
  const cmat::Tensor tensor(b, access);
  const Type type = tensor.type();
  const bool by_columns = tensor.plane() && tensor.plane()->major == Major::column;
  const uint32_t length = by_columns ? type.rows : type.columns, count = type.components();
  const uint32_t invocations = b.shader.invocations(type.scope);
  b.for_range(
      0, count, invocations,
      [&](Value first) {
        Value index = b.iadd(first, cmat::invocation_in(b, type.scope));
        Value line = b.udiv(index, length), along = b.umod(index, length);
        const auto visit_element = [&] {
          visit(tensor.locate({by_columns ? along : line, by_columns ? line : along}));
        };
        count % invocations == 0 ? visit_element() : b.if_then(b.ult(index, count), visit_element);
      },
      Unroll::never);
}

Type matrix_type(const Instr* instr) {
  return instr->type.is_cmat() ? instr->type : instr->arg(Role::matrix)->type;
}

bool is_report(const Instr* access) {
  const Instr* base = access->arg(Role::base);
  return base->op == Op::descriptor_read && base->descriptor_kind() == DescriptorKind::report_buffer;
}

uint32_t access_bytes(const Instr* access) {
  if (access->is(Trait::cooperative)) return byte_size(matrix_type(access).scalar);
  return access->op == Op::store ? access->arg(Role::value)->type.bytes() : access->type.bytes();
}

Value is_past_limit(Builder& b, const Address& address, uint32_t bytes) {
  return b.ior(b.ult(address.limit, bytes), b.ult(b.isub(address.limit, bytes), address.offset));
}

}  // namespace tessera::checks
