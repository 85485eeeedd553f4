#include "compiler/lower/tiles/tile.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "util/bits.h"

namespace tessera::tiles {

using namespace ir;

namespace {

constexpr uint32_t kCacheLine = 64;

}  // namespace

Tile Tile::words() const {
  const uint32_t packed = 4 / byte_size(format.stored);
  const bool by_rows = format.interleave > 1;
  return {address, by_rows ? rows / packed : rows, by_rows ? columns : columns / packed, {Scalar::i32}, pitch,
          bytes};
}

Coordinates coordinates(Major major, const Run& run) {
  return major == Major::row ? Coordinates{run.line, run.along} : Coordinates{run.along, run.line};
}

Tile TileBuilder::shape(uint32_t rows, uint32_t columns, Format format, uint32_t packing) const {
  uint32_t pitch = align_up(columns, lanes * packing) * byte_size(format.stored) * format.interleave;
  // Rows a large power of two apart would fall into a few sets of the cache.
  if (pitch % (8 * kCacheLine) == 0) pitch += kCacheLine;
  const uint32_t bytes = align_up(align_up(rows / format.interleave, lanes) * pitch, kCacheLine);
  return {{}, rows, columns, format, pitch, bytes};
}

Tile TileBuilder::in_scratch(Tile tile) {
  if (!scratch_) scratch_ = b.shader.add_variable({"tile scratch", Space::shared, 0, kCacheLine});
  tile.address = b.unchecked(b.variable_base(*scratch_), scratch_used_);
  scratch_used_ += tile.bytes;
  uint32_t& size = b.shader.variables[*scratch_].size;
  size = std::max(size, scratch_used_);
  return tile;
}

Value TileBuilder::add(Value a, Operand c) {
  const Mode outer = std::exchange(b.mode, Mode::no_wrap);
  Value sum = b.iadd(a, c);
  b.mode = outer;
  return sum;
}

Value TileBuilder::scale(Value a, uint32_t factor) {
  const Mode outer = std::exchange(b.mode, Mode::no_wrap);
  Value product = b.imul(a, factor);
  b.mode = outer;
  return product;
}

Address TileBuilder::address(const Tile& tile, Coordinates at) {
  assert(tile.format.interleave == 1);
  Address address = tile.address;
  address.offset =
      add(add(address.offset, scale(at.row, tile.pitch)), scale(at.column, byte_size(tile.format.stored)));
  return address;
}

Value TileBuilder::read(const Tile& tile, Coordinates at) { return read(tile, at, 0, 0); }

Value TileBuilder::read(const Tile& tile, Coordinates at, uint32_t down, uint32_t across) {
  const uint32_t size = byte_size(tile.format.stored);
  Address place = address(tile, at);
  place.offset = add(place.offset, down * tile.pitch + across * size);
  return b.load(tile.format.stored, place, Space::shared, size);
}

void TileBuilder::write(const Tile& tile, Coordinates at, Value value, Value enable) {
  Address place = address(tile, at);
  if (enable != nullptr) place.enable = enable;
  b.store(place, value, Space::shared, byte_size(tile.format.stored));
}

Values TileBuilder::repeat(uint32_t end, uint32_t step, ValueSpan initial,
                           FunctionRef<Values(Value, ValueSpan)> body) {
  return end <= step ? body(b.i32(0), initial) : b.for_range(0, end, step, initial, body, Unroll::never);
}

void TileBuilder::repeat(uint32_t end, uint32_t step, FunctionRef<void(Value)> body) {
  end <= step ? body(b.i32(0)) : b.for_range(0, end, step, body, Unroll::never);
}

void TileBuilder::for_each_run(uint32_t lines, uint32_t length, FunctionRef<void(const Run&)> visit,
                               Patch patch) {
  const uint32_t group = std::max(patch.length, lanes);
  Value lane = b.subgroup_invocation();
  repeat(lines, patch.lines, [&](Value first_line) {
    repeat(length, group, [&](Value start) {
      for (uint32_t line = 0; line < patch.lines; ++line) {
        for (uint32_t offset = 0; offset < group; offset += lanes) {
          Value along = add(add(start, lane), offset);
          Value is_inside = length % lanes == 0 ? b.boolean(true) : b.ult(along, length);
          visit({add(first_line, line), along, is_inside, start, offset});
        }
      }
    });
  });
}

Patch TileBuilder::wide_patch(uint32_t lines, uint32_t length) const {
  constexpr uint32_t kVectors = 4;
  const uint32_t across = std::gcd(divide_up(length, lanes), kVectors);
  return {std::gcd(lines, kVectors / across), across * lanes};
}

Value TileBuilder::encode(Format format, Value element) {
  if (is_float(format.stored)) return b.f2f(format.stored, element);
  Value widened = format.is_signed ? b.i2i(format.stored, element) : b.u2u(format.stored, element);
  return format.is_biased ? b.ixor(widened, 0x80) : widened;
}

void TileBuilder::write_lines(const Tile& lines, FunctionRef<Value(const Run&)> read, Patch patch) {
  auto copy = [&](const Run& run) { write(lines, {run.line, run.along}, encode(lines.format, read(run))); };
  for_each_run(lines.rows, lines.columns, copy, patch);
}

void TileBuilder::fill_from(const Tile& tile, Major major, Elements elements) {
  fill(tile, major, [&](const Tile& lines) {
    write_lines(lines, [&](const Run& run) { return elements({run.line, run.along}); });
  });
}

void TileBuilder::fill(const Tile& tile, Major major, FunctionRef<void(const Tile&)> write) {
  const bool by_rows = major == Major::row;
  const uint32_t packing = tile.format.interleave;
  Tile lines = tile;
  if (!by_rows || packing > 1) {
    Format plain = tile.format;
    plain.interleave = 1;
    lines = in_scratch(by_rows ? shape(tile.rows, tile.columns, plain)
                               : shape(tile.columns, tile.rows, plain, packing));
  }
  write(lines);
  if (!by_rows) {
    // Down a column, the rows that share a word are neighbours already.
    packing > 1 ? transpose(lines.words(), tile.words()) : transpose(lines, tile);
  } else if (packing > 1) {
    interleave(lines, tile);
  }
}

void TileBuilder::interleave(const Tile& from, const Tile& to) {
  const Tile words = to.words();
  const unsigned bits = bit_size(from.format.stored);
  Tile integers = from;
  integers.format.stored = integer_of_size(bits);
  for_each_run(words.rows, words.columns, [&](const Run& run) {
    const Coordinates top{scale(run.line, to.format.interleave), run.along};
    Value word = b.i32(0);
    for (unsigned i = 0; i < to.format.interleave; ++i) {
      word = b.ior(word, b.ishl(b.u2u(Scalar::i32, read(integers, top, i, 0)), i * bits));
    }
    write(words, {run.line, run.along}, word);
  });
}

void TileBuilder::swap_across_diagonal(Value& upper, Value& lower, uint32_t block) {
  Value is_right = b.ine(b.iand(b.subgroup_invocation(), block), 0);
  Value from_upper = b.shuffle_xor(upper, block);
  upper = b.select(is_right, b.shuffle_xor(lower, block), upper);
  lower = b.select(is_right, lower, from_upper);
}

// Each square of lanes × lanes is transposed in registers, by swapping ever smaller blocks across its
// diagonal.
void TileBuilder::transpose(const Tile& from, const Tile& to) {
  Value lane = b.subgroup_invocation();
  Tile source = from, destination = to;
  source.format.stored = destination.format.stored = integer_of_size(bit_size(from.format.stored));
  const Scalar held = bit_size(from.format.stored) == 64 ? Scalar::i64 : Scalar::i32;
  repeat(from.rows, lanes, [&](Value row) {
    repeat(from.columns, lanes, [&](Value column) {
      Values square(lanes);
      for (uint32_t i = 0; i < lanes; ++i)
        square[i] = b.u2u(held, read(source, {row, add(column, lane)}, i, 0));
      for (uint32_t block = lanes / 2; block > 0; block /= 2) {
        for (uint32_t i = 0; i < lanes; ++i) {
          if ((i & block) == 0) swap_across_diagonal(square[i], square[i + block], block);
        }
      }
      for (uint32_t i = 0; i < lanes; ++i) {
        write(destination, {add(column, i), add(row, lane)}, b.u2u(destination.format.stored, square[i]));
      }
    });
  });
}

}  // namespace tessera::tiles
