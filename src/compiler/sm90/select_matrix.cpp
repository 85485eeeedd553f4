// Selects the tensor cores' instructions and the asynchronous copies.
#include <algorithm>
#include <utility>

#include "compiler/sm90/matrix/tile.h"
#include "compiler/sm90/selector.h"

namespace tessera::sm90 {

using ir::Factors;
using ir::Op;
using ir::Role;

namespace {

bool is_signed(const ir::Instr* instr, ir::Signed factor) { return any(instr->signed_mask() & factor); }

Modifiers fragment_modifiers(const ir::Instr* instr, ir::Type words) {
  return Modifiers(Flag::transpose, instr->transposed()) | (words.rows == 4   ? Matrices::x4
                                                            : words.rows == 2 ? Matrices::x2
                                                                              : Matrices::x1);
}

Modifiers group_modifiers(const ir::Instr* instr) {
  const bool has_f32_sums = instr->type.scalar == Scalar::f32;
  const Modifiers commit = instr->commits() ? Commit::yes : Commit::no;
  if (instr->factors() == Factors::i8) {
    // Past 32 columns only multiples of 16 exist, and the field counts those that do, in threes.
    const unsigned columns = 2 * instr->type.rows,
                   choice = columns <= 32 ? columns / 8 - 1 : columns / 16 + 1;
    return commit | static_cast<IntColumns>(3 * choice) |
           Modifiers(Flag::a_signed, is_signed(instr, ir::Signed::a)) |
           Modifiers(Flag::igmma_b_signed, is_signed(instr, ir::Signed::b));
  }
  const unsigned columns = (has_f32_sums ? 2 : 4) * instr->type.rows;
  const Modifiers common =
      commit | static_cast<Columns>(columns / 8 - 1) | Modifiers(Flag::group_f32_result, has_f32_sums);
  if (instr->factors() == Factors::e5m2) return common | Flag::a_e5m2 | Flag::b_e5m2;
  return common | Modifiers(Flag::bfloat, instr->factors() == Factors::bf16) |
         Modifiers(Flag::transpose_a, any(instr->across_depth() & ir::Factor::a)) |
         Modifiers(Flag::transpose_b, any(instr->across_depth() & ir::Factor::b));
}

Opcode group_opcode(Factors factors, bool from_registers) {
  if (factors == Factors::i8) return from_registers ? Opcode::igmma_rs : Opcode::igmma;
  if (factors == Factors::f16 || factors == Factors::bf16)
    return from_registers ? Opcode::hgmma_rs : Opcode::hgmma;
  return from_registers ? Opcode::qgmma_rs : Opcode::qgmma;
}

void pin(backend::Function& function, const Source& tuple) {
  for (const backend::Value value : tuple.values()) function.pin(value);
}

}  // namespace

bool Selector::select_matrix(ir::Value instr) {
  switch (instr->op) {
    case Op::pack_word:
    case Op::unpack_word: define(instr, words(instr->arg(0))); break;
    case Op::sm90_per_warp: {
      std::vector<Source> moved;
      for (const Source& word : words(instr->arg(0)))
        moved.push_back(e_.can_be_uniform() && !is_per_warp(word) ? e_.to_file(word, kUgprs) : word);
      define(instr, moved);
      break;
    }
    case Op::sm90_warp_multiply: select_warp_multiply(instr); break;
    case Op::sm90_load_fragments:
      select_row(instr, Opcode::ldsm, fragment_modifiers(instr, instr->type));
      break;
    case Op::sm90_store_fragments:
      select_row(instr, Opcode::stsm, fragment_modifiers(instr, instr->arg(Role::value)->type));
      break;
    case Op::sm90_transpose_fragment: select_row(instr, Opcode::movm, {}); break;
    case Op::sm90_copy: select_copy(instr); break;
    case Op::sm90_prefetch: select_row(instr, Opcode::cctl_prefetch, Flag::second_level); break;
    case Op::sm90_copy_commit: select_row(instr, Opcode::ldgdepbar, {}); break;
    case Op::sm90_copy_wait: select_row(instr, Opcode::depbar, {}); break;
    case Op::sm90_publish:
      e_.emit(Opcode::membar, {}, FenceScope::cta);
      e_.emit(Opcode::fence_async, {});
      break;
    case Op::sm90_group_acquire: select_ownership(instr, Opcode::warpgroup_arrive, {}); break;
    case Op::sm90_group_multiply: select_group_multiply(instr); break;
    case Op::sm90_group_wait: select_row(instr, Opcode::warpgroup_depbar, {}); break;
    case Op::sm90_group_release: {
      std::vector<Source> sources{immediate(0)};
      if (!instr->arg(Role::a)->is_undef()) sources.push_back(registers(instr->arg(Role::a)));
      select_ownership(instr, Opcode::warpgroup_depbar, std::move(sources));
      break;
    }
    default: return false;
  }
  return true;
}

// Never RZ.
Source Selector::registers(ir::Value vector) {
  std::vector<backend::Value> values;
  for (const Source& word : words(vector)) values.push_back(e_.to_value(word, kGprs));
  return e_.builder.function.tuple(values);
}

// Each word takes one instruction here. Shared or hoisted, it would take a register, and a move as well.
Source Selector::descriptors(ir::Value vector) {
  if (e_.builder.block()->divergent) {
    // The operand names only the first, so that one is written last and its latency covers all.
    for (unsigned i = vector->arg_count(); i-- > 0;) {
      backend::Instruction& move = e_.emit(Opcode::r2ur, {e_.to_file(word(vector->arg(i)), kGprs)});
      move.result() = Source::physical(kUgprs, kScratchDescriptors + i);
      move.writes = kOrder;
    }
    return Source::physical(kUgprs, kScratchDescriptors);
  }
  std::vector<backend::Value> values;
  for (ir::Value part : vector->args()) {
    if (part->is_undef()) {
      values.emplace_back();
    } else if (part->is_constant()) {
      values.push_back(e_.op(Opcode::umov, {word(part)}).value);
    } else {
      const bool is_sum = part->op == Op::iadd && part->arg(1)->is_constant();
      const Source start = e_.to_file(word(is_sum ? part->arg(0) : part), kUgprs);
      values.push_back(
          e_.op(Opcode::uiadd3, {start, is_sum ? word(part->arg(1)) : immediate(0), immediate(0)}).value);
    }
  }
  return e_.builder.function.tuple(values);
}

void Selector::select_warp_multiply(ir::Value instr) {
  const Modifiers depth(Flag::deep, instr->arg(Role::a)->type.rows == 4);
  const std::vector<Source> sources{registers(instr->arg(Role::a)), registers(instr->arg(Role::b)),
                                    operand(instr->arg(Role::c))};
  if (instr->factors() == Factors::i8) {
    return define(instr, e_.op(Opcode::imma, sources,
                               depth | Modifiers(Flag::a_signed, is_signed(instr, ir::Signed::a)) |
                                   Modifiers(Flag::imma_b_signed, is_signed(instr, ir::Signed::b))));
  }
  define(instr, e_.op(Opcode::hmma, sources,
                      depth | Modifiers(Flag::f32_result, instr->type.scalar == Scalar::f32) |
                          Modifiers(Flag::bfloat_inputs, instr->factors() == Factors::bf16)));
}

void Selector::select_copy(ir::Value instr) {
  constexpr unsigned kOffsetBits = 12, kTileOffsetBits = 20;
  Address from = address_of(instr);
  // The instruction's offsets are short, and must be aligned by themselves.
  if (from.offset >> (kOffsetBits - 1) != 0 || from.offset % kChunkBytes != 0) {
    const Source offset = immediate(std::exchange(from.offset, 0));
    from.index = from.index.width == 1
                     ? add(from.index, offset)
                     : e_.op(Opcode::imad_wide, {e_.to_file(offset, kGprs), immediate(1), from.index},
                             Flag::is_signed);
  }
  Address to = near_address({instr->arg(Role::tile_base), instr->arg(Role::tile)}, kSharedBase, false);
  if (to.offset >> (kTileOffsetBits - 1) != 0 || to.offset % kChunkBytes != 0) {
    to.index = add(to.index, immediate(std::exchange(to.offset, 0)));
  }
  e_.emit(Opcode::ldgsts,
          {to.index, immediate(to.offset), from.index, from.base, immediate(from.offset),
           word(instr->address().enable)},
          Access::b128);
}

// The instruction also stands between two names of the same registers, of which one is pinned.
void Selector::select_ownership(ir::Value instr, Opcode opcode, std::vector<Source> sources) {
  if (instr->arg(0)->is_undef()) {
    e_.emit(opcode, sources);
    return;
  }
  backend::Function& function = e_.builder.function;
  sources.push_back(registers(instr->arg(0)));
  sources.back().tied = 0;
  const Source result = function.new_tuple(kGprs, sources.back().width);
  if (instr->op == Op::sm90_group_acquire) pin(function, result);
  define(instr, e_.builder.emit(machine_opcode(opcode), {&result, 1}, sources).result());
}

void Selector::select_group_multiply(ir::Value instr) {
  const bool from_registers = !instr->arg(Role::a)->is_undef(), adds = !instr->arg(Role::c)->is_undef();
  std::vector<Source> sources;
  if (from_registers) sources.push_back(registers(instr->arg(Role::a)));
  sources.push_back(descriptors(instr->arg(Role::descriptors)));
  sources.push_back(adds ? registers(instr->arg(Role::c)) : zeros(instr->type.rows));
  sources.push_back(truth(adds));
  backend::Instruction& multiply =
      e_.emit(group_opcode(instr->factors(), from_registers), sources, group_modifiers(instr));
  if (adds) multiply.source(sources.size() - 2).tied = 0;
  // What follows is meant to run beside the multiplies, so none of it may be scheduled to delay them.
  if (instr->commits()) multiply.flags |= backend::kFence;
  pin(e_.builder.function, multiply.result());
  define(instr, multiply.result());
}

// A sum in flight reaches only the header of its own loop.
void Selector::pin_parameters() {
  backend::Function& function = e_.builder.function;
  for (const backend::Block* block : function.blocks) {
    for (size_t i = 0; i < block->arguments.size(); ++i) {
      if (block->arguments[i] && function.is_pinned(block->arguments[i]))
        function.pin(block->successors[0]->parameters[i]);
    }
  }
}

}  // namespace tessera::sm90
