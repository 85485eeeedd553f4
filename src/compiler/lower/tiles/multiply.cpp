#include "compiler/lower/tiles/multiply.h"

#include <algorithm>
#include <bit>

#include "util/bits.h"

namespace tessera::tiles {
namespace {

using namespace ir;

// Enough accumulators to keep two pipes busy, with loads to spare.
constexpr uint32_t kAmpleAccumulators = 16;
// Steps along K in the inner loop.
constexpr uint32_t kUnroll = 2;

// The vectors across a register block.
uint32_t widest_block(const Capabilities& caps) { return caps.vector_registers / 8; }

class Multiplier {
 public:
  Multiplier(TileBuilder& tiles, const Capabilities& caps, const Product& product)
      : tiles_(tiles),
        b_(tiles.b),
        product_(product),
        type_(product.muladd->type),
        sum_type_(is_float(type_.scalar) ? Scalar::f32 : Scalar::i32) {
    const uint32_t vectors = divide_up<uint32_t>(type_.columns, tiles.lanes);
    strip_ = std::min(vectors, widest_block(caps));
    while (vectors % strip_ != 0) --strip_;
    width_ = strip_ * product.outputs.size();
    // A block's accumulators share the registers with a row of B and an element of A.
    const uint32_t fitting = (caps.vector_registers - width_ - 2) / width_;
    height_ = std::min<uint32_t>({fitting, divide_up(kAmpleAccumulators, width_), type_.rows});
    const uint32_t even = std::bit_floor(height_);
    if (even * width_ >= kAmpleAccumulators || width_ == 1 || type_.rows <= 2 * even) height_ = even;
  }

  // A strip of B stays in the first-level cache while all of A passes by.
  void run() {
    const uint32_t whole = type_.rows - type_.rows % height_;
    Value lane = b_.subgroup_invocation();
    tiles_.repeat(type_.columns, strip_ * tiles_.lanes, [&](Value first_column) {
      Value column = tiles_.add(first_column, lane);
      const Values excess = product_.method.a.is_biased ? excess_of_bias(column) : Values{};
      tiles_.repeat(whole, height_, [&](Value row) { block({row, column}, height_, excess); });
      if (whole != type_.rows) block({b_.i32(whole), column}, type_.rows - whole, excess);
    });
  }

 private:
  // With a row of B for each column of A.
  Tile as_multiplied(const Tile& operand) const {
    return product_.method.b.interleave > 1 ? operand.words() : operand;
  }

  Value accumulate(Value a, Value b, Value sum) {
    switch (product_.method.op) {
      case Op::imul: return b_.iadd(b_.imul(a, b), sum);
      case Op::dot4_su: return product_.method.b.is_signed ? b_.dot4_su(b, a, sum) : b_.dot4_su(a, b, sum);
      default: return b_.alu(product_.method.op, {a, b, sum});
    }
  }

  // Adds some rows of A times a strip of B to `sums`. `element` gives A's at (k + step) in a row.
  Values sum_over_k(size_t term, Value column, ValueSpan sums,
                    FunctionRef<Value(Value k, uint32_t row, uint32_t step)> element) {
    const uint32_t depth = as_multiplied(product_.outputs[0].b[term]).rows;
    const uint32_t steps = depth % kUnroll == 0 ? kUnroll : 1;
    return tiles_.repeat(depth, steps, sums, [&](Value k, ValueSpan carried) {
      Values next(carried.begin(), carried.end());
      Values row_of_b(width_);
      for (uint32_t step = 0; step < steps; ++step) {
        for (uint32_t j = 0; j < width_; ++j) {
          const Tile b = as_multiplied(product_.outputs[j / strip_].b[term]);
          row_of_b[j] = tiles_.read(b, {k, column}, step, j % strip_ * tiles_.lanes);
        }
        Value a = nullptr;
        for (uint32_t i = 0; i < next.size(); ++i) {
          if (i % width_ == 0) a = element(k, i / width_, step);
          next[i] = accumulate(a, row_of_b[i % width_], next[i]);
        }
      }
      return next;
    });
  }

  // What the bias of A adds to every row of the product.
  Values excess_of_bias(Value column) {
    Values sums(width_, b_.i32(0));
    for (size_t term = 0; term < product_.a.size(); ++term) {
      sums = sum_over_k(term, column, sums, [&](Value, uint32_t, uint32_t) { return b_.i32(0x80808080); });
    }
    return sums;
  }

  void block(Coordinates corner, uint32_t height, ValueSpan excess) {
    auto output = [&](uint32_t i) -> const Product::Output& { return product_.outputs[i % width_ / strip_]; };
    auto at = [&](uint32_t i) {
      return Coordinates{tiles_.add(corner.row, i / width_),
                         tiles_.add(corner.column, i % strip_ * tiles_.lanes)};
    };
    auto addend = [&](uint32_t i) { return product_.element(output(i).addend, at(i)); };
    // A saturating multiply saturates only its last addition.
    const bool saturates = product_.muladd->saturate() && sum_type_ == Scalar::i32;
    Values sums(size_t{height} * width_);
    for (uint32_t i = 0; i < sums.size(); ++i) {
      sums[i] = saturates ? b_.constant(type_.scalar, 0) : addend(i);
      if (!excess.empty()) sums[i] = b_.isub(sums[i], excess[i % width_]);
    }
    for (size_t term = 0; term < product_.a.size(); ++term) {
      const Tile a = as_multiplied(product_.a[term]);
      for (Value& sum : sums) sum = convert(sum_type_, sum);
      sums = sum_over_k(term, corner.column, sums, [&](Value k, uint32_t row, uint32_t step) {
        return tiles_.read(a, {corner.row, k}, row, step);
      });
      for (Value& sum : sums) sum = convert(type_.scalar, sum);
    }
    for (uint32_t i = 0; i < sums.size(); ++i) {
      tiles_.write(output(i).result, at(i), saturates ? add_saturating(sums[i], addend(i)) : sums[i]);
    }
  }

  Value add_saturating(Value product, Value addend) {
    return any(product_.muladd->signed_mask() & Signed::result) ? b_.iadd_sat(product, addend)
                                                                : b_.uadd_sat(product, addend);
  }

  Value convert(Scalar type, Value value) {
    return is_float(type) ? b_.f2f(type, value) : b_.i2i(type, value);
  }

  TileBuilder& tiles_;
  Builder& b_;
  const Product& product_;
  Type type_;
  Scalar sum_type_;
  // A block's rows, its vectors across, and how many of those are one output's.
  uint32_t height_, width_, strip_;
};

}  // namespace

Method choose_method(const Capabilities& caps, const Instr* muladd) {
  const Scalar input = muladd->arg(Role::a)->type.scalar;
  if (input == Scalar::bf16 && caps.is_native({Op::dot2_bf16}, Scalar::f32, Scalar::f32)) {
    return {Op::dot2_bf16, {input}, {.stored = input, .interleave = 2}};
  }
  // Every narrower float is exact in f32, and so is the product of two.
  if (is_float(input)) return {Op::ffma, {Scalar::f32}, {Scalar::f32}};

  const bool a_signed = any(muladd->signed_mask() & Signed::a),
             b_signed = any(muladd->signed_mask() & Signed::b);
  if (input == Scalar::i8 && (a_signed || b_signed) && caps.has_fast_byte_dot) {
    return {Op::dot4_su, {input, a_signed, a_signed && b_signed}, {input, b_signed, false, 4}};
  }
  if (input == Scalar::i8 && caps.has(Op::dot2_ss, Scalar::i32)) {
    return {Op::dot2_ss, {Scalar::i16, a_signed}, {Scalar::i16, b_signed, false, 2}};
  }
  return {Op::imul, {Scalar::i32, a_signed}, {Scalar::i32, b_signed}};
}

uint32_t side_by_side(const Capabilities& caps, Type result) {
  return std::max(1U, widest_block(caps) / divide_up<uint32_t>(result.columns, caps.lanes));
}

void multiply(TileBuilder& tiles, const Capabilities& caps, const Product& product) {
  Multiplier(tiles, caps, product).run();
}

}  // namespace tessera::tiles
