// The tensor cores, with fragments and shared-memory descriptors laid out as the PTX manual has them. Sums
// are exact until their one rounding, which is more than the chip promises.
#include <algorithm>
#include <cstring>

#include "simulator/warp.h"
#include "util/float_formats.h"

namespace tessera::simulator {
namespace {

using namespace sm90;

enum class Element : uint8_t { f16, bf16, e4m3, e5m2, u8, s8 };
enum class Sum : uint8_t { f16, f32, wrapping, saturating };

constexpr unsigned kRows = 16;
constexpr unsigned kDepthBytes = 32;

// A row of A or a column of B.
using Vector = std::array<float, kDepthBytes>;

struct Types {
  Element a;
  Element b;
  Sum sum;
};

unsigned bytes_of(Element element) { return element <= Element::bf16 ? 2 : 1; }

float decode(Element element, uint32_t bits) {
  switch (element) {
    case Element::f16: return half_to_float(bits & 0xffff);
    case Element::bf16: return std::bit_cast<float>(bits << 16);
    case Element::e4m3: return static_cast<float>(decode_float(kE4M3, bits & 0xff));
    case Element::e5m2: return half_to_float((bits & 0xff) << 8);
    case Element::u8: return static_cast<float>(bits & 0xff);
    default: return static_cast<int8_t>(bits);
  }
}

Types types_of(const Decoded& instruction) {
  auto pick = [&]<class T>(Flag flag, T on, T off) { return instruction.modifiers.has(flag) ? on : off; };
  auto integers = [&](Flag b_signed, Flag saturates) {
    return Types{pick(Flag::a_signed, Element::s8, Element::u8), pick(b_signed, Element::s8, Element::u8),
                 pick(saturates, Sum::saturating, Sum::wrapping)};
  };
  auto halves = [&](Flag bfloat, Flag f32_result) {
    const Element element = pick(bfloat, Element::bf16, Element::f16);
    return Types{element, element, pick(f32_result, Sum::f32, Sum::f16)};
  };
  switch (instruction.opcode) {
    case Opcode::hmma: return halves(Flag::bfloat_inputs, Flag::f32_result);
    case Opcode::imma: return integers(Flag::imma_b_signed, Flag::imma_saturate);
    case Opcode::hgmma:
    case Opcode::hgmma_rs: return halves(Flag::bfloat, Flag::group_f32_result);
    case Opcode::igmma:
    case Opcode::igmma_rs: return integers(Flag::igmma_b_signed, Flag::igmma_saturate);
    default:
      return {pick(Flag::a_e5m2, Element::e5m2, Element::e4m3),
              pick(Flag::b_e5m2, Element::e5m2, Element::e4m3),
              pick(Flag::group_f32_result, Sum::f32, Sum::f16)};
  }
}

// Four lanes share a vector. Registers go across blocks of eight vectors first, and then along them.
void read_fragment(const Warp& warp, const Operand& operand, Element element, std::span<Vector> vectors) {
  const size_t blocks = vectors.size() / 8;
  const unsigned per_word = 4 / bytes_of(element);
  for (unsigned reg = 0; reg < operand.size; ++reg) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const uint32_t word = warp.word(operand, reg, lane);
      float* place = &vectors[lane / 4 + 8 * (reg % blocks)][(lane % 4 + 4 * (reg / blocks)) * per_word];
      for (unsigned i = 0; i < per_word; ++i) place[i] = decode(element, word >> 32 / per_word * i);
    }
  }
}

class SharedMatrix {
 public:
  SharedMatrix(uint64_t descriptor, bool transposed)
      : start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        row_bytes_(descriptor >> 62 ? 256 >> (descriptor >> 62) : 16),
        transposed_(transposed) {
    // Without a swizzle, a transposed matrix has the two offsets the other way round.
    if (transposed && row_bytes_ == 16) std::swap(leading_, stride_);
  }

  void read(Workgroup& workgroup, Element element, unsigned first, std::span<Vector> vectors) const {
    const unsigned size = bytes_of(element);
    for (unsigned i = 0; i < vectors.size(); ++i) {
      for (unsigned k = 0; k < kDepthBytes / size; ++k) {
        const std::byte* place = workgroup.shared(
            transposed_ ? address(k, (first + i) * size) : address(first + i, k * size), size);
        vectors[i][k] = decode(element, uint32_t(place[0]) | uint32_t(place[size - 1]) << 8);
      }
    }
  }

 private:
  static uint32_t field(uint64_t descriptor, unsigned position) {
    return (descriptor >> position & 0x3fff) << 4;
  }

  uint32_t address(unsigned row, unsigned byte) const {
    const uint32_t plain =
        start_ + row / 8 * stride_ + row % 8 * row_bytes_ + byte / row_bytes_ * leading_ + byte % row_bytes_;
    return plain ^ (plain >> 3 & (row_bytes_ - 16));
  }

  uint32_t start_;
  uint32_t leading_;
  uint32_t stride_;
  uint32_t row_bytes_;
  bool transposed_;
};

uint32_t accumulate(Sum type, uint32_t old, double product) {
  if (type == Sum::f16) return encode_float(kFloat16, half_to_float(old) + product);
  if (type == Sum::f32)
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<float>(old) + product));
  const int64_t sum = static_cast<int32_t>(old) + static_cast<int64_t>(product);
  return type == Sum::wrapping ? sum : std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX);
}

// In each block of 16 by 8, a lane has two neighbours in one row and the two eight rows below.
void multiply(Warp& warp, const Types& types, std::span<const Vector> a, std::span<const Vector> b,
              const Operand& addend, const Operand& result) {
  const unsigned depth = kDepthBytes / bytes_of(types.a);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    auto element = [&](unsigned index, uint32_t old) {
      const Vector& row = a[lane / 4 + index / 2 % 2 * 8];
      const Vector& column = b[index / 4 * 8 + lane % 4 * 2 + index % 2];
      double product = 0;
      for (unsigned k = 0; k < depth; ++k) product += double{row[k]} * column[k];
      return accumulate(types.sum, old, product);
    };
    std::array<uint32_t, 128> words;
    for (unsigned reg = 0; reg < result.size; ++reg) {
      const uint32_t old = warp.word(addend, reg, lane);
      words[reg] = types.sum != Sum::f16
                       ? element(reg, old)
                       : element(2 * reg, old & 0xffff) | element(2 * reg + 1, old >> 16) << 16;
    }
    for (unsigned reg = 0; reg < result.size; ++reg) warp.set_word(result, reg, lane, words[reg]);
  }
}

void multiply_in_warp(Warp& warp, const Decoded& instruction) {
  const Types types = types_of(instruction);
  std::array<Vector, kRows> a{};
  std::array<Vector, 8> b{};
  read_fragment(warp, instruction.operands[1], types.a, a);
  read_fragment(warp, instruction.operands[2], types.b, b);
  multiply(warp, types, a, b, instruction.operands[3], instruction.operands[0]);
}

unsigned descriptor_operand(const Decoded& instruction) {
  return instruction.operands[1].kind == Kind::gpr ? 2 : 1;
}

void start_group_multiply(Warp& warp, const Decoded& instruction) {
  const unsigned operand = descriptor_operand(instruction);
  GroupMultiply work{&instruction, {}, warp.truth(instruction.operands[operand + 2]) != 0};
  std::memcpy(work.descriptors.data(), &warp.uniform_registers[instruction.operands[operand].value],
              sizeof work.descriptors);
  warp.multiplies.issue(work);
  if (instruction.modifiers.get<Commit>() == Commit::yes) warp.multiplies.close_group();
}

// Each warp of the four does its own sixteen rows.
void land_group_multiply(Warp& warp, const GroupMultiply& work) {
  const Decoded& instruction = *work.instruction;
  const Types types = types_of(instruction);
  const Operand& result = instruction.operands[0];
  auto in_shared = [&](unsigned which, Flag transpose) {
    return SharedMatrix(work.descriptors[which],
                        bytes_of(types.a) == 2 && instruction.modifiers.has(transpose));
  };
  std::array<Vector, kRows> a{};
  std::vector<Vector> b(size_t{result.size} * (types.sum == Sum::f16 ? 4 : 2));
  const unsigned operand = descriptor_operand(instruction);
  if (operand == 2) {
    read_fragment(warp, instruction.operands[1], types.a, a);
  } else {
    in_shared(0, Flag::transpose_a).read(warp.workgroup, types.a, warp.index % 4 * kRows, a);
  }
  in_shared(1, Flag::transpose_b).read(warp.workgroup, types.b, 0, b);
  multiply(warp, types, a, b,
           work.accumulates ? instruction.operands[operand + 1] : Operand::of(Kind::gpr, kRZ), result);
}

}  // namespace

bool execute_matrix(Warp& warp, const Decoded& instruction) {
  const Unit unit = instruction.info->unit;
  if (unit != Unit::mma && unit != Unit::group_mma && instruction.opcode != Opcode::warpgroup_depbar)
    return false;
  if (warp.active != warp.alive) throw Fault("only part of a warp multiplies matrices");
  if (unit == Unit::mma) {
    multiply_in_warp(warp, instruction);
  } else if (instruction.opcode == Opcode::warpgroup_depbar) {
    warp.multiplies.wait(instruction.operands[0].value,
                         [&](const GroupMultiply& work) { land_group_multiply(warp, work); });
  } else if (instruction.opcode != Opcode::warpgroup_arrive) {
    start_group_multiply(warp, instruction);
  }
  return true;
}

}  // namespace tessera::simulator
