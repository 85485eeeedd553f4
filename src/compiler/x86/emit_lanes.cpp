// Emits gathers and scatters.
//
// A checked one tests all of its lanes at once, and if any fails leaves the whole job to a subroutine.
// Being one instruction until here, with its rare paths out of line, keeps it cheap to compile.
#include <algorithm>
#include <array>
#include <bit>

#include "compiler/x86/emitter.h"
#include "util/bits.h"

namespace tessera::x86 {
namespace {

using enum Opcode;

// By the logarithm of the size.
constexpr Opcode kInserts[] = {vpinsrb, vpinsrw, vpinsrd, vpinsrq};
constexpr Opcode kExtracts[] = {vpextrb, vpextrw, vpextrd, vpextrq};

constexpr unsigned kLanesPerXmm = 4;
constexpr int kBelow = 1, kNotEqual = 4, kAbove = 6;  // vpcmpud's predicates

// Which element of an xmm register vpinsr and vpextr must name for the `nth` lane that it holds.
unsigned element_position(unsigned nth, unsigned element) { return element < 4 ? nth * 4 / element : nth; }

// The registers that a gather's data fill.
unsigned data_count(unsigned element) { return divide_up(element, 4u); }

}  // namespace

Address Emitter::constant(std::span<const uint32_t> words) {
  return {kConstantPool, pool_.add(std::as_bytes(words))};
}

// `instruction` with the word in every lane of its memory operand.
void Emitter::put_with_splat(Instruction instruction, uint32_t word) {
  std::array<uint32_t, 8> words;
  words.fill(word);
  instruction.width = static_cast<uint8_t>(vector_width_);
  instruction.memory = true;
  instruction.broadcast = vector_width_ == 64;
  instruction.address = constant(std::span(words).first(instruction.broadcast ? 1 : words.size()));
  out_.emit(instruction);
}

Register Emitter::write_mask(const MachineInstruction& instruction) {
  const Operand* enabled = find_source(instruction, Role::mask);
  return enabled && enabled->file() == kMask ? number(*enabled) : 0;
}

// A gather, or a scatter from a base.
void Emitter::emit_by_lane(const MachineInstruction& instruction) {
  LaneDetour detour{&instruction, out_.make_label(), out_.make_label(), out_.make_label()};
  switch (form_of(instruction).window) {
    case Window::none: emit_far_access(instruction, detour.exact); break;
    case Window::run: emit_run_scatter(instruction, detour.far); break;
    default: emit_window_gather(instruction, detour.far);
  }
  out_.bind(detour.resume);
  if (find_source(instruction, Role::limit)) lane_detours_.push_back(detour);
}

// Leaves the end of the `size` bytes at lane 0's offset in kTemporary, and returns their address.
Address Emitter::test_window(const MachineInstruction& instruction, int32_t size, Label failed) {
  put(vmovd_out, 16, {kTemporary, number(instruction.source(1))});
  put(add_imm, 8, {kTemporary}, size);
  compare_with_limit(kTemporary, *find_source(instruction, Role::limit));
  out_.jump(failed, Condition::a);
  Address window{number(instruction.source(0)), form_of(instruction).displacement - size, kTemporary};
  if (form_of(instruction).streams) emit_prefetch(window);
  return window;
}

// Jumps unless `a` is so related to `b`, unsigned, in every enabled lane. With AVX2 it overwrites `a`.
void Emitter::require(const MachineInstruction& instruction, Register a, Relation relation, Register b,
                      Label failed) {
  if (vector_width_ == 64) {
    int opposite = relation == Relation::equal ? kNotEqual : kBelow;
    out_.emit({.opcode = vpcmpud,
               .width = 64,
               .registers = {0, a, b},
               .immediate = opposite,
               .mask = write_mask(instruction)});
    put(kortestw, 4, {0, 0});
    return out_.jump(failed, Condition::ne);
  }
  if (relation == Relation::at_least) put(vpminud, 32, {a, a, b});
  put(vpcmpeqd, 32, {a, a, b});
  if (const Operand* enabled = find_source(instruction, Role::mask)) {
    put(vtestps, 32, {a, number(*enabled)});
  } else {
    put_with_splat({.opcode = vtestps, .registers = {a}}, ~0u);
  }
  out_.jump(failed, Condition::ae);
}

// Index arithmetic that the compiler cannot see through usually comes out consecutive all the same.
void Emitter::emit_run_scatter(const MachineInstruction& instruction, Label far) {
  unsigned element = form_of(instruction).element, lanes = vector_width_ / 4;
  Register expected = number(instruction.result()), offsets = number(instruction.source(1));
  std::array<uint32_t, 16> steps;
  for (unsigned lane = 0; lane < lanes; ++lane) steps[lane] = lane * element;
  put(vpbroadcastd, vector_width_, {expected, offsets});
  put(vpaddd, vector_width_, {expected, expected}, constant(std::span(steps).first(lanes)));
  require(instruction, expected, Relation::equal, offsets, far);
  Address run = test_window(instruction, static_cast<int32_t>(lanes * element), far);

  Register data = number(instruction.source(2));
  const Operand* enabled = find_source(instruction, Role::mask);
  if (enabled && vector_width_ < 64) return put(vmaskmovps_store, 32, {0, number(*enabled), data}, run);
  Opcode store = element == 4 ? vmovups_store : element == 2 ? vpmovdw : vpmovdb;
  out_.emit(
      {store, static_cast<uint8_t>(vector_width_), {0, data}, true, run, 0, {}, write_mask(instruction)});
}

// Lanes that lie within two vectors from lane 0 take two loads and a permute, far less than a gather.
void Emitter::emit_window_gather(const MachineInstruction& instruction, Label far) {
  Form form = form_of(instruction);
  Register data = number(instruction.result(0)), temporary = number(instruction.result(1));
  Register offsets = number(instruction.source(1));
  auto size = static_cast<int32_t>(2 * vector_width_);
  put(vpbroadcastd, vector_width_, {temporary, offsets});
  put(vpsubd, vector_width_, {data, offsets, temporary});
  if (vector_width_ == 64) {
    put_with_splat(
        {.opcode = vpcmpud, .registers = {0, data}, .immediate = kAbove, .mask = write_mask(instruction)},
        size - form.element);
    put(kortestw, 4, {0, 0});
    out_.jump(far, Condition::ne);
    return permute_window_avx512(instruction, test_window(instruction, size, far));
  }
  put_with_splat({.opcode = vpminud, .registers = {temporary, data}}, size - form.element);
  require(instruction, temporary, Relation::equal, data, far);
  permute_window_avx2(instruction,
                      test_window(instruction, form.window == Window::words ? size : size + 2, far));
}

// These two find each lane's distance from lane 0 in the result's register.
void Emitter::permute_window_avx512(const MachineInstruction& instruction, Address window) {
  Form form = form_of(instruction);
  Register data = number(instruction.result(0)), temporary = number(instruction.result(1)),
           mask = write_mask(instruction);
  put(vmovups, 64, {temporary}, window);
  if (form.window == Window::words) {
    put(vpsrld_imm, 64, {data, data}, 2);
    return out_.emit({vpermi2d, 64, {data, temporary}, true, window + 64, 0, {}, mask, mask != 0});
  }
  std::array<uint32_t, 16> first_bytes;
  for (unsigned lane = 0; lane < first_bytes.size(); ++lane) first_bytes[lane] = lane % 4 * 0x04040404;
  put(vpshufb, 64, {data, data}, constant(first_bytes));
  put_with_splat({.opcode = vpaddd, .registers = {data, data}}, 0x03020100);
  put(vpermi2b, 64, {data, temporary}, window + 64);
  if (mask)
    out_.emit({.opcode = vmovups, .width = 64, .registers = {data, data}, .mask = mask, .zeroing = true});
}

void Emitter::permute_window_avx2(const MachineInstruction& instruction, Address window) {
  Form form = form_of(instruction);
  auto result = [&](unsigned index) { return number(instruction.result(index)); };
  Register data = result(0), index = result(1), word = result(2);
  // A blend looks at each lane's top bit, so the distance moves up until that says which vector.
  put(vpsrld_imm, 32, {index, data}, 2);
  put(vpslld_imm, 32, {data, data}, 26);
  auto look_up = [&](Register to, Register low, Register high, Address from) {
    put(vpermd, 32, {low, index}, from);
    put(vpermd, 32, {high, index}, from + 32);
    put(vblendvps, 32, {to, low, high, data});
  };
  if (form.window == Window::unaligned) {
    look_up(word, word, result(3), window);
    look_up(index, result(3), index, window + 2);
    put(vpslld_imm, 32, {data, data}, 4);
    put(vblendvps, 32, {data, word, index, data});
  } else if (form.element == 4) {
    look_up(data, word, index, window);
  } else {
    look_up(word, word, index, window);
    put(vpsrld_imm, 32, {data, data}, 23);
    put_with_splat({.opcode = vpand, .registers = {data, data}}, 24);
    put(vpsrlvd, 32, {data, word, data});
  }
  if (const Operand* enabled = find_source(instruction, Role::mask))
    put(vpand, 32, {data, data, number(*enabled)});
}

void Emitter::emit_far_access(const MachineInstruction& instruction, Label exact) {
  bool by_words = opcode_of(instruction) != gather;
  unsigned element = form_of(instruction).element;
  if (instruction.writes && (element < 4 || vector_width_ < 64)) return emit_exact_access(instruction);
  if (const Operand* limit = find_source(instruction, Role::limit)) {
    Register last = number(instruction.result(instruction.writes ? 0 : data_count(element)));
    load_limit(limit);
    put(sub_imm, 4, {kTemporary}, by_words ? 4 : element);
    out_.jump(exact, Condition::b);
    if (vector_width_ < 64) put(vmovd, 16, {last, kTemporary});
    vector_width_ < 64 ? put(vpbroadcastd, 32, {last, last})
                       : put(vpbroadcastd_general, 64, {last, kTemporary});
    require(instruction, last, Relation::at_least, number(instruction.source(1)), exact);
  }
  by_words ? emit_words_by_lane(instruction) : emit_lane_loads(instruction);
}

// On Zen 5 these take as long as a scalar access for each lane, but are far shorter and take a mask.
void Emitter::emit_words_by_lane(const MachineInstruction& instruction) {
  // The machine takes the offsets as signed.
  constexpr int32_t kHalfBias = 1 << 30;
  std::span<const Operand> temporaries = instruction.results().last(2);
  Register biased = number(temporaries[0]);
  put_with_splat({.opcode = vpxor, .registers = {biased, number(instruction.source(1))}}, 1u << 31);
  put(lea, 8, {kTemporary}, Address{number(instruction.source(0)), kHalfBias});

  // The instruction clears its mask as it goes.
  Register pending = number(temporaries[1]);
  bool avx512 = vector_width_ == 64;
  if (const Operand* enabled = find_source(instruction, Role::mask)) {
    emit_copy(temporaries[1], *enabled);
  } else {
    avx512 ? put(kxnorw, 4, {pending, 0, 0}) : put(vpcmpeqd, vector_width_, {pending, pending, pending});
  }
  Instruction access{.width = static_cast<uint8_t>(vector_width_),
                     .memory = true,
                     .address = {kTemporary, form_of(instruction).displacement + kHalfBias, biased},
                     .mask = avx512 ? pending : Register{0}};
  if (instruction.writes) {
    access.opcode = vpscatterdd;
    access.registers = {0, number(instruction.source(2))};
  } else {
    emit_zero(instruction.result());
    access.opcode = avx512 ? vpgatherdd_mask : vpgatherdd;
    access.registers = {number(instruction.result()), 0, avx512 ? Register{0} : pending};
  }
  out_.emit(access);
}

void Emitter::emit_detour(const LaneDetour& detour) {
  if (form_of(*detour.source).window != Window::none) {
    out_.bind(detour.far);
    emit_far_access(*detour.source, detour.exact);
    out_.jump(detour.resume);
  }
  out_.bind(detour.exact);
  emit_exact_access(*detour.source);
  out_.jump(detour.resume);
}

void Emitter::emit_exact_access(const MachineInstruction& instruction) {
  Form form = form_of(instruction);
  auto data = [&](unsigned index) {
    return in_frame(frame::kGathered + static_cast<int32_t>(index * vector_width_));
  };
  store_places(instruction);
  pass_object({number(instruction.source(0)), form.displacement}, find_source(instruction, Role::limit));
  pass_mask(find_source(instruction, Role::mask));
  if (instruction.writes) {
    put(vmovups_store, vector_width_, {0, number(instruction.source(2))}, data(0));
    return out_.call(subroutine({Subroutine::scatter, form.element, vector_width_ / 4}));
  }
  out_.call(subroutine(
      {form.piecewise ? Subroutine::gather_bytes : Subroutine::gather, form.element, vector_width_ / 4}));
  for (unsigned i = 0; i < data_count(form.element); ++i)
    put(vmovups, vector_width_, {number(instruction.result(i))}, data(i));
}

// Takes its arguments in the frame. It is also the scatter of targets and sizes that have no instruction, so
// it is unrolled, and each lane's store goes to the bounce buffer rather than being branched around.
void Emitter::emit_exact_scatter(const Subroutine& routine) {
  constexpr Register kData = kRax, kBase = kRcx, kLast = kRdx, kLanes = kRsi, kSink = kRdi;
  for (Register saved : {kData, kBase, kLast, kLanes, kSink}) put(push, 4, {saved});
  put(mov, 8, {kBase}, in_frame(frame::kBase));
  put(mov, 8, {kLast}, in_frame(frame::kLimit));
  put(sub_imm, 8, {kLast}, routine.element);
  put(mov, 4, {kLanes}, in_frame(frame::kLanes));
  put(lea, 8, {kSink}, in_frame(frame::kBounce));
  put(sub, 8, {kSink, kBase});
  auto discard_if = [&](Condition condition) {
    out_.emit({.opcode = cmov, .width = 8, .registers = {kTemporary, kSink}, .condition = condition});
  };
  for (int32_t lane = 0; lane < static_cast<int32_t>(routine.count); ++lane) {
    put(mov, 4, {kTemporary}, in_frame(frame::kPlaces + 4 * lane));
    put(cmp, 8, {kTemporary, kLast});
    discard_if(Condition::g);
    put(test_imm, 4, {kLanes}, 1 << lane);
    discard_if(Condition::e);
    put(mov, 4, {kData}, in_frame(frame::kGathered + 4 * lane));
    store_general(kData, routine.element, Address{kBase, 0, kTemporary});
  }
  for (Register saved : {kSink, kLanes, kLast, kBase, kData}) put(pop, 4, {saved});
  put(ret, 4);
}

// Takes its arguments in the frame, and leaves the data there as the registers should hold them.
void Emitter::emit_exact_gather(const Subroutine& routine) {
  constexpr Register kData = kRax, kLane = kRcx, kScratch = kRdx, kPlace = kRsi;
  unsigned size = routine.element, lanes = kLanesPerXmm / data_count(size), step = std::min(size, 8u);
  std::array<uint32_t, 16> places{};
  for (unsigned lane = 0; lane < routine.count; ++lane)
    places[lane] =
        lane % kLanesPerXmm / lanes * vector_width_ + lane / kLanesPerXmm * 16 + lane % lanes * (16 / lanes);
  Address to{kFrameRegister, frame::kGathered, kPlace};
  Label next = out_.make_label(), partly = out_.make_label(), done = out_.make_label();

  for (Register saved : {kData, kLane, kScratch, kPlace}) put(push, 4, {saved});
  put(xor_, 4, {kLane, kLane});
  out_.bind(next);
  put(lea, 8, {kPlace}, constant(places));
  put(mov, 4, {kPlace}, Address{kPlace, 0, kLane, 4});
  for (unsigned at = 0; at < size; at += 4) put(mov_imm, 4, {}, to + static_cast<int32_t>(at), 0);
  put(mov, 4, {kTemporary}, Address{kFrameRegister, frame::kPlaces, kLane, 4});
  skip_unless_touchable(kLane, kScratch, size, done, partly);
  for (int32_t at = 0; at < static_cast<int32_t>(size); at += static_cast<int32_t>(step)) {
    load_general(kData, step, Address{kScratch, at, kTemporary});
    store_general(kData, step, to + at);
  }
  out_.jump(done);
  out_.bind(partly);
  for (int32_t at = 0; at < static_cast<int32_t>(size) && routine.kind == Subroutine::gather_bytes; ++at) {
    Label outside = out_.make_label();
    put(lea, 4, {kScratch}, Address{kTemporary, at});
    put(cmp, 8, {kScratch}, in_frame(frame::kLimit));
    out_.jump(outside, Condition::ae);
    put(add, 8, {kScratch}, in_frame(frame::kBase));
    load_general(kData, 1, Address{kScratch});
    store_general(kData, 1, to + at);
    out_.bind(outside);
  }
  out_.bind(done);
  put(add_imm, 4, {kLane}, 1);
  put(cmp_imm, 4, {kLane}, routine.count);
  out_.jump(next, Condition::b);
  for (Register saved : {kPlace, kScratch, kLane, kData}) put(pop, 4, {saved});
  put(ret, 4);
}

// Returns the index of the source after the places.
unsigned Emitter::store_places(const MachineInstruction& instruction) {
  unsigned count = instruction.source(0).is_register() ? 1 : 2;
  for (unsigned i = 0; i < count; ++i) {
    put(vmovups_store, vector_width_, {0, number(instruction.source(1 + i))},
        in_frame(frame::kPlaces + static_cast<int32_t>(i * vector_width_)));
  }
  return 1 + count;
}

Address Emitter::lane_address(const MachineInstruction& instruction, unsigned lane) {
  const Operand& base = instruction.source(0);
  unsigned size = base.is_register() ? 4 : 8;
  put(mov, size, {kTemporary}, in_frame(frame::kPlaces + static_cast<int32_t>(lane * size)));
  int32_t displacement = form_of(instruction).displacement;
  return base.is_register() ? Address{number(base), displacement, kTemporary}
                            : Address{kTemporary, displacement};
}

void Emitter::emit_lane_loads(const MachineInstruction& instruction) {
  store_places(instruction);
  unsigned element = form_of(instruction).element;
  unsigned count = instruction.result_count - 1, lanes = kLanesPerXmm / count;
  Register temporary = number(instruction.result(count));
  for (unsigned part = 0; part < vector_width_ / 16; ++part) {
    for (unsigned i = 0; i < count; ++i) {
      Register result = number(instruction.result(i)), xmm = part ? temporary : result;
      unsigned first = part * kLanesPerXmm + i * lanes;
      if (element == 16) {
        Address from = lane_address(instruction, first);
        part ? put(vinserti128, vector_width_, {result, result}, from, part)
             : put(vmovups, 16, {result}, from);
        continue;
      }
      if (element < 4) put(vpxor, 16, {xmm, xmm, xmm});
      for (unsigned nth = 0; nth < lanes; ++nth) {
        Address from = lane_address(instruction, first + nth);
        if (nth == 0 && element >= 4) {
          put(element == 4 ? vmovd : vmovq_load, 16, {xmm}, from);
        } else {
          put(kInserts[std::countr_zero(element)], 16, {xmm, xmm}, from, element_position(nth, element));
        }
      }
      if (part) put(vinserti128, vector_width_, {result, result, xmm}, part);
    }
  }
}

void Emitter::emit_scatter(const MachineInstruction& instruction) {
  std::span<const Operand> data = instruction.sources().subspan(store_places(instruction));
  unsigned element = form_of(instruction).element;
  unsigned lanes = kLanesPerXmm / data.size();
  for (unsigned part = 0; part < vector_width_ / 16; ++part) {
    for (unsigned i = 0; i < data.size(); ++i) {
      Register xmm = number(part ? instruction.result() : data[i]);
      if (part) put(vextracti128, vector_width_, {xmm, number(data[i])}, part);
      for (unsigned nth = 0; nth < lanes; ++nth) {
        Address to = lane_address(instruction, part * kLanesPerXmm + i * lanes + nth);
        if (nth == 0 && element >= 4) {
          put(element == 4 ? vmovd_out : element == 8 ? vmovq_store : vmovups_store, 16, {0, xmm}, to);
        } else {
          put(kExtracts[std::countr_zero(element)], 16, {0, xmm}, to, element_position(nth, element));
        }
      }
    }
  }
}

}  // namespace tessera::x86
