#include "compiler/x86/assembler.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <initializer_list>

#include "util/bits.h"
#include "util/text.h"

namespace tessera::x86 {
namespace {

constexpr unsigned kShortJump = 2;
constexpr size_t kPoolAlignment = 64;

void append(std::vector<std::byte>& code, std::initializer_list<int> bytes) {
  for (int byte : bytes) code.push_back(static_cast<std::byte>(byte));
}

// The multi-byte no-ops that Intel and AMD recommend.
void append_padding(std::vector<std::byte>& code, unsigned size) {
  static constexpr uint8_t kNops[8][8] = {{0x90},
                                          {0x66, 0x90},
                                          {0x0f, 0x1f, 0x00},
                                          {0x0f, 0x1f, 0x40},
                                          {0x0f, 0x1f, 0x44},
                                          {0x66, 0x0f, 0x1f, 0x44},
                                          {0x0f, 0x1f, 0x80},
                                          {0x0f, 0x1f, 0x84}};
  while (size) {
    unsigned step = std::min(size, 8u);
    for (unsigned i = 0; i < step; ++i) append(code, {kNops[step - 1][i]});
    size -= step;
  }
}

std::string name(Label label) { return concat(".L", static_cast<uint32_t>(label)); }

}  // namespace

int32_t ConstantPool::add(std::span<const std::byte> entry) {
  auto [found, is_new] = offsets_.try_emplace({reinterpret_cast<const char*>(entry.data()), entry.size()});
  if (is_new) {
    bytes_.resize(align_up(bytes_.size(), std::min(entry.size(), kPoolAlignment)));
    found->second = static_cast<int32_t>(bytes_.size());
    bytes_.insert(bytes_.end(), entry.begin(), entry.end());
  }
  return found->second;
}

void Assembler::emit(const Instruction& instruction) {
  // Tests on an AVX-512 host would not notice by themselves.
  assert(has_avx512_ || (!instruction.needs_evex() && info(instruction.opcode).mnemonic[0] != 'k'));
  Encoding encoding = encode(instruction);
  auto bytes = std::as_bytes(std::span(encoding.bytes.data(), encoding.size));
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  if (encoding.displacement_at)
    pool_references_.push_back({here(), static_cast<uint8_t>(encoding.size - encoding.displacement_at)});
  ++instruction_count_;
  if (keep_listing_) list(to_string(instruction));
}

Label Assembler::make_label() {
  labels_.emplace_back();
  return static_cast<Label>(labels_.size() - 1);
}

void Assembler::bind(Label label) {
  labels_[static_cast<size_t>(label)] = here();
  if (keep_listing_) listing_ += name(label) + ":\n";
}

void Assembler::jump(Label target, std::optional<Condition> condition) {
  add_gap(condition ? Gap::Kind::branch : Gap::Kind::jump, kShortJump,
          static_cast<unsigned>(condition.value_or(Condition::o)), target);
  if (keep_listing_) list(concat('j', condition ? to_string(*condition) : "mp", ' ', name(target)));
}

void Assembler::call(Label target) {
  add_gap(Gap::Kind::call, 5, 0, target);
  if (keep_listing_) list("call " + name(target));
}

void Assembler::align(unsigned alignment) { add_gap(Gap::Kind::padding, 0, alignment, {}); }

void Assembler::add_gap(Gap::Kind kind, unsigned size, unsigned parameter, Label target) {
  gaps_.push_back(
      {kind, static_cast<uint8_t>(size), static_cast<uint8_t>(parameter), target, here().position});
  instruction_count_ += kind != Gap::Kind::padding;
}

void Assembler::list(const std::string& line) { listing_ += "  " + line + '\n'; }

Assembler::Place Assembler::here() const {
  return {static_cast<uint32_t>(bytes_.size()), static_cast<uint32_t>(gaps_.size())};
}

uint32_t Assembler::offset(Place place) const {
  return place.position + (place.gaps_before ? gaps_[place.gaps_before - 1].growth : 0);
}

int32_t Assembler::distance(const Gap& gap) const {
  return static_cast<int32_t>(offset(labels_[static_cast<size_t>(gap.target)]) - (gap.position + gap.growth));
}

// Jumps start short and only grow, so this ends. A few rounds do in practice.
void Assembler::relax() {
  for (bool grew = true; grew;) {
    uint32_t growth = 0;
    for (Gap& gap : gaps_) {
      if (gap.kind == Gap::Kind::padding) gap.size = -(gap.position + growth) & (gap.parameter - 1);
      gap.growth = growth += gap.size;
    }
    grew = false;
    for (Gap& gap : gaps_) {
      if (gap.kind == Gap::Kind::padding || gap.size != kShortJump) continue;
      if (distance(gap) == static_cast<int8_t>(distance(gap))) continue;
      gap.size = gap.kind == Gap::Kind::branch ? 6 : 5;
      grew = true;
    }
  }
}

void Assembler::fill(const Gap& gap, std::vector<std::byte>& code) const {
  if (gap.kind == Gap::Kind::padding) return append_padding(code, gap.size);
  int32_t to = distance(gap);
  if (gap.size == kShortJump)
    return append(code, {gap.kind == Gap::Kind::jump ? 0xeb : 0x70 + gap.parameter, to});
  if (gap.kind == Gap::Kind::branch) {
    append(code, {0x0f, 0x80 + gap.parameter});
  } else {
    append(code, {gap.kind == Gap::Kind::jump ? 0xe9 : 0xe8});
  }
  append(code, {to, to >> 8, to >> 16, to >> 24});
}

std::vector<std::byte> Assembler::finish(const ConstantPool& pool) {
  relax();
  size_t pool_start = align_up<size_t>(offset(here()), kPoolAlignment);
  std::vector<std::byte> code;
  code.reserve(pool_start + pool.bytes().size());
  uint32_t copied = 0;
  for (const Gap& gap : gaps_) {
    code.insert(code.end(), bytes_.begin() + copied, bytes_.begin() + gap.position);
    copied = gap.position;
    fill(gap, code);
  }
  code.insert(code.end(), bytes_.begin() + copied, bytes_.end());
  code.resize(pool_start, std::byte{0xcc});
  code.insert(code.end(), pool.bytes().begin(), pool.bytes().end());

  for (const PoolReference& reference : pool_references_) {
    std::byte* field = &code[offset(reference.end) - reference.bytes_to_end];
    uint32_t displacement;
    std::memcpy(&displacement, field, sizeof displacement);
    displacement += pool_start - offset(reference.end);
    std::memcpy(field, &displacement, sizeof displacement);
  }
  return code;
}

}  // namespace tessera::x86
