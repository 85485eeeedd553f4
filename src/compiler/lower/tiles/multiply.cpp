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

class Multiplier {
 public:
  Multiplier(TileBuilder& tiles, const Capabilities& caps, const Product& product)
      : tiles_(tiles),
        b_(tiles.b),
        product_(product),
        is_packed_(product.b.format.interleave > 1),
        a_(is_packed_ ? product.a.words() : product.a),
        b_tile_(is_packed_ ? product.b.words() : product.b),
        sum_type_(is_float(product.result.format.stored) ? Scalar::f32 : Scalar::i32),
        lane_(b_.subgroup_invocation()) {
    // A block's accumulators share the registers with a row of B and an element of A.
    const uint32_t vectors = divide_up(product.result.columns, tiles.lanes);
    width_ = std::min(vectors, caps.vector_registers / 8);
    while (vectors % width_ != 0) --width_;
    const uint32_t fitting = (caps.vector_registers - width_ - 2) / width_;
    height_ = std::min({fitting, divide_up(kAmpleAccumulators, width_), product.result.rows});
    if (const uint32_t even = std::bit_floor(height_); even * width_ >= kAmpleAccumulators || width_ == 1) height_ = even;
  }

  // A strip of B stays in the first-level cache while all of A passes by.
  void run() {
    const uint32_t rows = product_.result.rows;
    const uint32_t whole = rows - rows % height_;
    tiles_.repeat(product_.result.columns, width_ * tiles_.lanes, [&](Value first_column) {
      Value column = tiles_.add(first_column, lane_);
      const Values excess = product_.a.format.is_biased ? excess_of_bias(column) : Values{};
      tiles_.repeat(whole, height_, [&](Value row) { block({row, column}, height_, excess); });
      if (whole != rows) block({b_.i32(whole), column}, rows - whole, excess);
    });
  }

 private:
  Value accumulate(Value a, Value b, Value sum) {
    switch (product_.method.op) {
      case Op::imul: return b_.iadd(b_.imul(a, b), sum);
      case Op::dot4_su:
        return product_.b.format.is_signed ? b_.dot4_su(b, a, sum) : b_.dot4_su(a, b, sum);
      default: return b_.alu(product_.method.op, {a, b, sum});
    }
  }

  // Adds `height` rows of A, given by `element`, times a strip of B to `sums`.
  Values sum_over_k(Value column, ValueSpan sums, FunctionRef<Value(Value, uint32_t, uint32_t)> element) {
    const uint32_t steps = b_tile_.rows % kUnroll == 0 ? kUnroll : 1;
    return tiles_.repeat(b_tile_.rows, steps, sums, [&](Value k, ValueSpan carried) {
      Values next(carried.begin(), carried.end());
      Values row_of_b(width_);
      for (uint32_t step = 0; step < steps; ++step) {
        for (uint32_t j = 0; j < width_; ++j) row_of_b[j] = tiles_.read(b_tile_, {k, column}, step, j * tiles_.lanes);
        for (uint32_t i = 0; i < next.size() / width_; ++i) {
          Value a = element(k, i, step);
          for (uint32_t j = 0; j < width_; ++j) next[i * width_ + j] = accumulate(a, row_of_b[j], next[i * width_ + j]);
        }
      }
      return next;
    });
  }

  // What the bias of A adds to every row of the product.
  Values excess_of_bias(Value column) {
    return sum_over_k(column, Values(width_, b_.i32(0)), [&](Value, uint32_t, uint32_t) { return b_.i32(0x80808080); });
  }

  void block(Coordinates corner, uint32_t height, ValueSpan excess) {
    auto at = [&](uint32_t index) {
      return Coordinates{tiles_.add(corner.row, index / width_), tiles_.add(corner.column, index % width_ * tiles_.lanes)};
    };
    // A saturating multiply saturates only its last addition.
    const bool saturates = product_.muladd->saturate() && sum_type_ == Scalar::i32;
    Values sums(size_t{height} * width_);
    for (uint32_t i = 0; i < sums.size(); ++i) {
      sums[i] = saturates ? b_.i32(0) : convert(sum_type_, product_.addend(at(i)));
      if (!excess.empty()) sums[i] = b_.isub(sums[i], excess[i % width_]);
    }
    sums = sum_over_k(corner.column, sums,
                      [&](Value k, uint32_t i, uint32_t step) { return tiles_.read(a_, {corner.row, k}, i, step); });
    for (uint32_t i = 0; i < sums.size(); ++i) {
      Value sum = saturates ? add_saturating(sums[i], product_.addend(at(i))) : sums[i];
      tiles_.write(product_.result, at(i), convert(product_.result.format.stored, sum));
    }
  }

  Value add_saturating(Value product, Value addend) {
    return any(product_.muladd->signed_mask() & Signed::result) ? b_.iadd_sat(product, addend)
                                                                : b_.uadd_sat(product, addend);
  }

  Value convert(Scalar type, Value value) { return is_float(type) ? b_.f2f(type, value) : b_.i2i(type, value); }

  TileBuilder& tiles_;
  Builder& b_;
  const Product& product_;
  bool is_packed_;
  // With a row of B for each column of A.
  Tile a_, b_tile_;
  Scalar sum_type_;
  Value lane_;
  // A block's size, in rows and in vectors.
  uint32_t height_, width_;
};

}  // namespace

Method choose_method(const Capabilities& caps, const Instr* muladd) {
  const Scalar input = muladd->arg(Role::a)->type.scalar;
  if (input == Scalar::bf16 && caps.is_native({Op::dot2_bf16}, Scalar::f32, Scalar::f32)) {
    return {Op::dot2_bf16, {input}, {.stored = input, .interleave = 2}};
  }
  // Every narrower float is exact in f32, and so is the product of two.
  if (is_float(input)) return {Op::ffma, {Scalar::f32}, {Scalar::f32}};

  const bool a_signed = any(muladd->signed_mask() & Signed::a), b_signed = any(muladd->signed_mask() & Signed::b);
  if (input == Scalar::i8 && (a_signed || b_signed) && caps.has_fast_byte_dot) {
    return {Op::dot4_su, {input, a_signed, a_signed && b_signed}, {input, b_signed, false, 4}};
  }
  if (input == Scalar::i8 && caps.has(Op::dot2_ss, Scalar::i32)) {
    return {Op::dot2_ss, {Scalar::i16, a_signed}, {Scalar::i16, b_signed, false, 2}};
  }
  return {Op::imul, {Scalar::i32, a_signed}, {Scalar::i32, b_signed}};
}

void multiply(TileBuilder& tiles, const Capabilities& caps, const Product& product) {
  Multiplier(tiles, caps, product).run();
}

}  // namespace tessera::tiles
