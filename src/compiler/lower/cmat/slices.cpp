// The walk that replaces matrices with slices, and the ops in which each invocation keeps to its own
// elements.
#include "compiler/lower/cmat/slices.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/opt/loops.h"
#include "util/bits.h"

namespace tessera::cmat {

using ir::Instr;
using ir::Op;
using ir::Role;
using ir::Value;
using ir::Values;

namespace {

bool is_matrix(const Instr* value) { return value->type.is_cmat(); }

// The word that these elements were all taken from, in order; else null.
Value source_word(ir::ValueSpan parts) {
  Value vector = parts[0]->op == Op::extract ? parts[0]->arg(0) : nullptr;
  for (uint32_t i = 0; i < parts.size(); ++i) {
    if (parts[i]->op != Op::extract || parts[i]->arg(0) != vector || parts[i]->index() != i) return nullptr;
  }
  return vector->op == Op::unpack_word ? vector->arg(0) : nullptr;
}

Value pack_word(ir::Builder& b, ir::ValueSpan parts) {
  if (parts.size() == 1) return parts[0];
  if (Value word = source_word(parts)) return word;
  if (std::ranges::all_of(parts, &Instr::is_constant)) return b.reinterpret(b.vec(parts), Scalar::i32);
  return b.pack_word(b.vec(parts));
}

Values without_matrices(ir::ValueSpan values) {
  Values rest(values.begin(), values.end());
  std::erase_if(rest, is_matrix);
  return rest;
}

}  // namespace

Value element(ir::Builder& b, const Slice& slice, uint32_t index) {
  const uint32_t packing = slice.packing(), place = index % packing;
  Value word = slice.words[index / packing];
  if (packing == 1) return word;
  if (word->is_undef()) return b.undef(slice.type);
  if (word->is_constant())
    return b.constant(slice.type, word->bits() >> 32 / packing * place & low_mask(32 / packing));
  const ir::Type vector(slice.type, packing);
  const bool is_fresh = word->op == Op::pack_word && word->arg(0)->type == vector;
  return b.extract(is_fresh ? word->arg(0) : b.unpack_word(vector, word), place);
}

Values elements(ir::Builder& b, const Slice& slice) {
  Values values(slice.length);
  for (uint32_t i = 0; i < slice.length; ++i) values[i] = element(b, slice, i);
  return values;
}

Slice pack(ir::Builder& b, ir::ValueSpan elements) {
  Slice slice{elements[0]->type.scalar, static_cast<uint32_t>(elements.size()), {}};
  Values padded(elements.begin(), elements.end());
  padded.resize(align_up(slice.length, slice.packing()), b.constant(slice.type, 0));
  for (size_t i = 0; i < padded.size(); i += slice.packing()) {
    slice.words.push_back(pack_word(b, ir::ValueSpan(padded).subspan(i, slice.packing())));
  }
  return slice;
}

const Layout& Slicer::layout(ir::Type type) {
  for (const auto& [known, layout] : known_layouts_) {
    if (known == type) return layout;
  }
  return known_layouts_.emplace_back(type, layouts_(type, b.shader.invocations(type.scope))).second;
}

Slice Slicer::empty_slice(ir::Type type) {
  Slice slice{type.scalar, layout(type).length(), {}};
  slice.words.assign(divide_up(slice.length, slice.packing()), b.undef(slice.word_type()));
  return slice;
}

Slice Slicer::slice(Value matrix) { return matrix->is_undef() ? empty_slice(matrix->type) : slices_[matrix]; }

// No use of it outlasts the lowering of one instruction, so all share one variable.
ir::Address Slicer::scratch(ir::Space space, uint32_t bytes) {
  std::optional<uint32_t>& index = space == ir::Space::shared ? shared_scratch_ : local_scratch_;
  if (!index) index = b.shader.add_variable({"matrix scratch", space, 0, 16});
  uint32_t& size = b.shader.variables[*index].size;
  size = std::max(size, bytes);
  return b.unchecked(b.variable_base(*index));
}

bool Slicer::run(NativeLowering native) {
  Values lowered, constructs;
  ir::for_each(b.shader.body(), [&](Instr* instr) {
    const bool carries =
        instr->is(ir::Trait::construct) && !instr->is(ir::Trait::callback) &&
        (std::ranges::any_of(instr->params(), is_matrix) || std::ranges::any_of(instr->results(), is_matrix));
    if (carries) constructs.push_back(instr);
    if (carries || is_matrix(instr) || std::ranges::any_of(instr->args(), is_matrix))
      lowered.push_back(instr);
  });
  for (Instr* instr : lowered) lower(instr, native);
  for (Instr* construct : constructs) {
    b.shader.set_params(construct, without_matrices(construct->params()));
    b.shader.set_results(construct, without_matrices(construct->results()));
  }
  return !lowered.empty();
}

void Slicer::lower(Instr* instr, NativeLowering native) {
  b.stand_in_for(instr);
  if (instr->is(ir::Trait::jump)) return expand_operands(instr);
  if (instr->is(ir::Trait::construct) && !instr->is(ir::Trait::callback)) return split_construct(instr);
  if (instr->op == Op::cmat_length) return instr->replace_with(b.i32(layout(instr->arg(0)->type).length()));
  if (instr->op == Op::cmat_extract) return instr->replace_with(extract(instr));
  if (!native(*this, instr)) define(instr, lower_matrix_op(instr));
  instr->remove();
}

// The words follow all other parameters, results and operands, in the order of their matrices.
void Slicer::split_construct(Instr* construct) {
  auto split = [&](ir::ValueSpan values, Value (ir::Shader::*add)(Instr*, ir::Type)) {
    for (Value value : Values(values.begin(), values.end())) {
      if (!is_matrix(value)) continue;
      Slice slice = empty_slice(value->type);
      for (Value& word : slice.words) word = (b.shader.*add)(construct, word->type);
      define(value, std::move(slice));
    }
  };
  split(construct->params(), &ir::Shader::add_param);
  split(construct->results(), &ir::Shader::add_result);
  expand_operands(construct);
}

void Slicer::expand_operands(Instr* instr) {
  Values args = without_matrices(instr->args());
  for (Value arg : instr->args()) {
    if (!is_matrix(arg)) continue;
    const Slice words = slice(arg);
    args.insert(args.end(), words.words.begin(), words.words.end());
  }
  b.shader.set_args(instr, args);
}

Slice Slicer::lower_matrix_op(Instr* instr) {
  const ir::Type type = instr->type;
  if (is_matrix_access(instr)) return access(instr);
  switch (instr->op) {
    case Op::load:
    case Op::store: return access_variable(instr);
    case Op::select: {
      Slice result = slice(instr->arg(1));
      const Slice other = slice(instr->arg(2));
      for (size_t i = 0; i < result.words.size(); ++i)
        result.words[i] = b.select(instr->arg(0), result.words[i], other.words[i]);
      return result;
    }
    case Op::cmat_construct: {
      Slice result = empty_slice(type);
      std::ranges::fill(result.words, pack_word(b, Values(result.packing(), instr->arg(0))));
      return result;
    }
    case Op::cmat_insert: return insert(instr);
    case Op::cmat_copy:
    case Op::cmat_change_use: return rearrange(spread(instr->arg(0)), layout(type), type.scope);
    case Op::cmat_transpose: return rearrange(spread(instr->arg(0)), layout(type).transposed(), type.scope);
    case Op::cmat_part:
      return rearrange(spread(instr->arg(0)), layout(type), type.scope,
                       {instr->first_row(), instr->first_column()});
    case Op::cmat_muladd: return multiply(instr);
    case Op::cmat_reduce:
      return any(instr->reduction() & ir::Reduction::two_by_two) ? reduce_squares(instr) : reduce(instr);
    case Op::cmat_map: return map(instr);
    default: return apply_to_elements(instr);
  }
}

Value Slicer::extract(Instr* instr) {
  const Slice source = slice(instr->arg(Role::matrix));
  Value index = instr->arg(Role::index);
  if (index->is_constant()) return element(b, source, std::min<uint64_t>(index->bits(), source.length - 1));
  Value result = element(b, source, 0);
  for (uint32_t i = 1; i < source.length; ++i)
    result = b.select(b.ieq(index, i), element(b, source, i), result);
  return result;
}

Slice Slicer::insert(Instr* instr) {
  Slice result = slice(instr->arg(Role::matrix));
  Value index = instr->arg(Role::index);
  const uint32_t packing = result.packing();
  for (uint32_t word = 0; word < result.words.size(); ++word) {
    if (index->is_constant() && index->bits() / packing != word) continue;
    Values parts;
    for (uint32_t i = word * packing; i < (word + 1) * packing; ++i) {
      parts.push_back(b.select(b.ieq(index, i), instr->arg(Role::value), element(b, result, i)));
    }
    result.words[word] = pack_word(b, parts);
  }
  return result;
}

Slice Slicer::apply_to_elements(Instr* instr) {
  const ir::Type type = instr->type;
  const Op op = instr->op == Op::cmat_bitcast ? Op::bitcast : instr->alu_op();
  const bool is_unary = instr->arg_count() == 1;
  // A conversion may also change the layout.
  Values values = elements(b, rearrange(spread(instr->arg(0)), layout(type), type.scope));
  const Values others = is_unary                   ? Values{}
                        : is_matrix(instr->arg(1)) ? elements(b, slice(instr->arg(1)))
                                                   : Values(values.size(), instr->arg(1));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] =
        is_unary ? b.alu(op, {values[i]}, type.scalar) : b.alu(op, {values[i], others[i]}, type.scalar);
  }
  return pack(b, values);
}

Slice Slicer::map(Instr* instr) {
  constexpr unsigned kMaxUnrolledSize = 4096;
  std::vector<Slice> inputs;
  for (Value arg : instr->args())
    inputs.push_back(rearrange(spread(arg), layout(instr->type), instr->type.scope));
  ir::Cloner cloner(b);
  const Rolled rolled{opt::size_of(instr) * inputs[0].length > kMaxUnrolledSize};
  return for_each_element(instr->type, inputs, rolled, [&](Coordinates at, ir::ValueSpan given) {
    Values arguments{at.row, at.column};
    arguments.insert(arguments.end(), given.begin(), given.end());
    return cloner.inline_region(instr, arguments)[0];
  });
}

// A rolled loop cannot index registers, so its inputs and its result pass through local memory.
Slice Slicer::for_each_element(ir::Type type, std::span<const Slice> inputs, Rolled rolled,
                               ElementFunction function) {
  const Layout& places = layout(type);
  const Coordinates first = position(b, places.invocation, invocation_in(b, type.scope));
  Values given(inputs.size()), made;
  auto call = [&](Value index) {
    const Coordinates step = position(b, places.element, index);
    return function({b.iadd(first.row, step.row), b.iadd(first.column, step.column)}, given);
  };
  if (rolled == Rolled::no) {
    for (uint32_t e = 0; e < places.length(); ++e) {
      for (size_t i = 0; i < inputs.size(); ++i) given[i] = element(b, inputs[i], e);
      made.push_back(call(b.i32(e)));
    }
    return made[0] != nullptr ? pack(b, made) : Slice{};
  }

  const uint32_t array_size = align_up(places.length() * 4, 16);
  const ir::Address arrays = scratch(ir::Space::local, array_size * (inputs.size() + 1));
  for (size_t i = 0; i < inputs.size(); ++i)
    store_words(b, b.advance(arrays, i * array_size), inputs[i], ir::Space::local, 16);
  Value last = nullptr;
  b.for_range(
      0, places.length(), 1,
      [&](Value index) {
        auto at = [&](size_t array, Scalar element) {
          return b.advance(arrays, b.iadd(b.imul(index, ir::byte_size(element)), array * array_size));
        };
        for (size_t i = 0; i < inputs.size(); ++i)
          given[i] =
              b.load(inputs[i].type, at(i, inputs[i].type), ir::Space::local, ir::byte_size(inputs[i].type));
        last = call(index);
        if (last != nullptr)
          b.store(at(inputs.size(), type.scalar), last, ir::Space::local, ir::byte_size(type.scalar));
      },
      ir::Unroll::never);
  return last != nullptr ? load_words(b, b.advance(arrays, inputs.size() * array_size), empty_slice(type),
                                      ir::Space::local, 16)
                         : Slice{};
}

bool lower_to_slices(ir::Shader& shader, const LayoutRule& layouts, Slicer::NativeLowering native) {
  return Slicer(shader, layouts).run(native);
}

}  // namespace tessera::cmat
