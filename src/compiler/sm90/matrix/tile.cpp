// The format and the descriptors are those that NVIDIA's PTX manual gives for wgmma.
#include "compiler/sm90/matrix/tile.h"

#include <algorithm>
#include <numeric>

#include "compiler/sm90/instruction.h"
#include "compiler/sm90/matrix/fragments.h"
#include "compiler/sm90/matrix/unaligned.h"
#include "util/bits.h"

namespace tessera::sm90 {

using cmat::both;
using cmat::Coordinates;
using cmat::Position;
using cmat::Tensor;
using ir::Value;
using ir::Values;

namespace {

constexpr uint32_t kWidestSwizzle = 128, kSwizzleLines = 8;

// Deals out a grid of equal pieces to the invocations, neighbours along a line to neighbours.
class Pieces {
 public:
  using Visit = FunctionRef<void(Coordinates at, Position step)>;

  // Each piece is `height` lines by `width` elements.
  Pieces(ir::Builder& b, uint32_t lines, uint32_t line_length, uint32_t height, uint32_t width)
      : b_(b),
        layout_(cmat::linear_layout(ir::Type::matrix(Scalar::i32, lines / height, line_length / width),
                                    b.shader.invocations())) {
    for (cmat::Digits* digits : {&layout_.invocation, &layout_.element}) {
      for (cmat::Digit& digit : *digits)
        digit = {digit.count, digit.row_step * height, digit.column_step * width};
    }
  }

  // A piece is at the sum of its invocation's position and a constant step.
  void unrolled(Visit visit) const {
    const Coordinates first = position(b_, layout_.invocation, b_.local_invocation_index());
    for (uint32_t piece = 0; piece < layout_.length(); ++piece)
      visit(first, position(layout_.element, piece));
  }

  // At most `batch` pieces to an iteration.
  void rolled(uint32_t batch, FunctionRef<void(std::span<const Coordinates>)> visit) const {
    const uint32_t count = layout_.length(), step = std::gcd(count, batch);
    auto visit_batch = [&](Value first) {
      std::vector<Coordinates> pieces;
      for (uint32_t i = 0; i < step; ++i)
        pieces.push_back(layout_.position(b_, b_.local_invocation_index(), b_.iadd(first, i)));
      visit(pieces);
    };
    if (step == count) return visit_batch(b_.i32(0));
    b_.for_range(0, count, step, visit_batch, ir::Unroll::never);
  }

  void rolled(FunctionRef<void(Coordinates)> visit) const {
    rolled(1, [&](std::span<const Coordinates> pieces) { visit(pieces[0]); });
  }

 private:
  ir::Builder& b_;
  cmat::Layout layout_;
};

// The ways from memory to a tile, fastest first. Each comes with the condition under which it is right.
class Filler {
 public:
  Filler(ir::Builder& b, const Tile& tile, const ir::Instr* load)
      : b_(b), tile_(tile), load_(load), tensor_(b, load) {}

  void fill() const {
    auto slowly = [&] { by_elements(); };
    if (!tensor_.plane()) return slowly();
    if (load_->op == ir::Op::cmat_load_blocks) {
      const uint32_t run = decode_run();
      return run == 0 ? slowly()
                      : attempt(
                            can_decode(run), [&] { decode(run); }, slowly);
    }
    if (plane().major != tile_.major)
      return attempt(
          has_whole_chunks(), [&] { transpose_bytes(); }, slowly);
    attempt(
        has_whole_chunks(), [&] { copy_chunks(); },
        [&] {
          attempt(
              can_shift_chunks(), [&] { shift_chunks(); }, slowly);
        });
  }

 private:
  const cmat::Plane& plane() const { return *tensor_.plane(); }
  uint32_t chunk_length() const { return kChunkBytes / tile_.element_size(); }

  void attempt(Value condition, FunctionRef<void()> fast, FunctionRef<void()> otherwise) const {
    auto without_values = [](FunctionRef<void()> emit) {
      emit();
      return Values{};
    };
    cmat::choose(
        b_, condition, [&] { return without_values(fast); }, [&] { return without_values(otherwise); });
  }

  // Whether each chunk is aligned, and either all inside or all zeros.
  Value has_whole_chunks() const {
    Value fits = tensor_.clamp_value()->equals(0)
                     ? both(b_, plane().holds, b_.ieq(b_.umod(plane().length_inside, chunk_length()), 0))
                     : tensor_.is_whole();
    return tensor_.is_aligned_by_contract(kChunkBytes) ? fits
                                                       : both(b_, fits, tensor_.is_aligned(kChunkBytes));
  }

  void copy_chunks() const {
    const bool is_async = is_copied(load_, tile_);
    auto copy = [&](Coordinates at, Position step) {
      const ir::Address from = tensor_.address_in_plane(at, step), to = tile_.address(b_, at, step);
      if (is_async) {
        b_.sm90_copy(from, to.base, to.offset, load_->space());
      } else {
        b_.store(to, load_chunk(from), ir::Space::shared, kChunkBytes);
      }
    };
    // A partly filled panel is dealt out on its own, so that it does not narrow the grid for the others.
    const uint32_t rest = tile_.line_length() % (tile_.swizzle / tile_.element_size()),
                   whole = tile_.line_length() - rest;
    if (whole != 0) Pieces(b_, tile_.lines(), whole, 1, chunk_length()).unrolled(copy);
    if (rest != 0) {
      Pieces(b_, tile_.lines(), rest, 1, chunk_length()).unrolled([&](Coordinates at, Position step) {
        copy(at, {step.row, step.column + whole});
      });
    }
    if (!is_async) b_.sm90_publish();
  }

  Value load_chunk(const ir::Address& from) const {
    return b_.load({Scalar::i32, kChunkBytes / 4}, from, load_->space(), kChunkBytes, load_->access());
  }

  // Where alignment is shown or promised, only a tensor's ragged end could come this way: not worth the code.
  Value can_shift_chunks() const {
    const bool suits = is_copied(load_, tile_) && plane().address.limit->equals(ir::kNoLimit) &&
                       tensor_.clamp_value()->equals(0);
    return both(b_, b_.boolean(suits && !tensor_.has_aligned_stride()), plane().holds);
  }

  // The loads of several chunks are in flight at once.
  void shift_chunks() const {
    constexpr uint32_t kBatch = 4;
    Pieces(b_, tile_.lines(), tile_.line_length(), 1, chunk_length())
        .rolled(kBatch, [&](std::span<const Coordinates> pieces) {
          Values bytes_inside;
          std::vector<UnalignedLoad> loads;
          for (const Coordinates& at : pieces) {
            Value rest = b_.imin(b_.imul(b_.isub(plane().length_inside, at.column), tile_.element_size()),
                                 kChunkBytes);
            bytes_inside.push_back(plane().length_inside->equals(plane().line_length) ? b_.i32(kChunkBytes)
                                                                                      : rest);
            loads.emplace_back(b_, tensor_.address_in_plane(at, {}), bytes_inside.back(), kChunkBytes,
                               tile_.element_size(), load_->access());
          }
          for (size_t piece = 0; piece < pieces.size(); ++piece) {
            Values words = loads[piece].words(b_);
            for (uint32_t i = 0; i < words.size() && !bytes_inside[piece]->is_constant(); ++i) {
              words[i] = b_.ubitfield_extract(
                  words[i], 0, b_.imul(b_.imin(b_.imax(b_.isub(bytes_inside[piece], 4 * i), 0), 4), 8));
            }
            b_.store(tile_.address(b_, pieces[piece]), b_.vec(words), ir::Space::shared, kChunkBytes);
          }
        });
    b_.sm90_publish();
  }

  // Four lines' chunks become one word in each of sixteen lines of the tile.
  void transpose_bytes() const {
    Pieces(b_, plane().lines, plane().line_length, 4, kChunkBytes)
        .unrolled([&](Coordinates at, Position step) {
          Values lines[4];
          for (uint32_t i = 0; i < 4; ++i) {
            Value chunk = load_chunk(tensor_.address_in_plane(at, {step.row + i, step.column}));
            lines[i] = cmat::elements(b_, {tile_.type.scalar, kChunkBytes, b_.components(chunk)});
          }
          for (uint32_t j = 0; j < kChunkBytes; ++j) {
            Value word = cmat::pack(b_, {lines[0][j], lines[1][j], lines[2][j], lines[3][j]}).words[0];
            b_.store(tile_.address(b_, {at.column, at.row}, {step.column + j, step.row}), word,
                     ir::Space::shared, 4);
          }
        });
    b_.sm90_publish();
  }

  Value block_length() const {
    Value sizes = load_->arg(ir::Role::block_size);
    return b_.extract(sizes, sizes->type.rows - 1);
  }

  // How many neighbours one invocation decodes together; 0 if it cannot. The more, the more they share.
  uint32_t decode_run() const {
    constexpr uint32_t kLongestRun = 32;
    Value block = block_length();
    if (plane().major != tile_.major || !block->is_constant() || block->equals(0)) return 0;
    const uint32_t share = std::max(tile_.type.components() / b_.shader.invocations(), 1U);
    return std::max(std::gcd(std::gcd(share, tile_.line_length()), kLongestRun), chunk_length());
  }

  uint32_t within_one_block(uint32_t run) const { return std::gcd<uint32_t>(run, block_length()->bits()); }

  Value can_decode(uint32_t run) const {
    return both(b_, plane().holds,
                both(b_, b_.ieq(b_.umod(plane().length_inside, run), 0),
                     b_.ieq(b_.umod(plane().line_origin, within_one_block(run)), 0)));
  }

  // A block that lasts several steps is read in scattered parts, too late to hide the way from DRAM.
  void prefetch_blocks(Coordinates at, uint32_t run) const {
    constexpr uint32_t kTilesAhead = 4, kSector = 32;
    const uint32_t length = block_length()->bits(), size = load_->unit_size();
    if (!tile_.is_along_depth() || plane().line_origin->is_constant() || length <= tile_.line_length())
      return;
    const cmat::TensorElement first = tensor_.locate_run(at.row, at.column, within_one_block(run))[0];
    Value offset = b_.iadd(first.address.offset, b_.udiv(b_.imul(first.within.back(), size), length));
    const uint32_t ahead = divide_up(kTilesAhead * tile_.line_length(), length) * size;
    for (uint32_t byte = 0; byte < divide_up(run * size, length); byte += kSector) {
      b_.sm90_prefetch(b_.iadd(first.address.base, b_.u2u(Scalar::i64, b_.iadd(offset, ahead + byte))));
    }
  }

  void decode(uint32_t run) const {
    const uint32_t together = within_one_block(run);
    Pieces(b_, tile_.lines(), tile_.line_length(), 1, run).rolled([&](Coordinates at) {
      auto decoded = [&] {
        prefetch_blocks(at, run);
        Values values;
        for (uint32_t i = 0; i < run; i += together) {
          for (const cmat::TensorElement& element :
               tensor_.locate_run(at.row, b_.iadd(at.column, i), together)) {
            values.push_back(tensor_.load(element, nullptr));
          }
        }
        return cmat::pack(b_, values).words;
      };
      auto clamped = [&] { return cmat::pack(b_, Values(run, tensor_.clamp_value())).words; };
      const Values words = cmat::choose(b_, tensor_.is_inside_plane(at, {}), decoded, clamped);
      for (uint32_t chunk = 0; chunk < run / chunk_length(); ++chunk) {
        b_.store(tile_.address(b_, at, {0, chunk * chunk_length()}),
                 b_.vec(ir::ValueSpan(words).subspan(4 * chunk, 4)), ir::Space::shared, kChunkBytes);
      }
    });
    b_.sm90_publish();
  }

  // Several plain loads are in flight at once; a decoder is too large to repeat.
  void by_elements() const {
    const uint32_t run = load_->op == ir::Op::cmat_load_blocks ? 1 : 8;
    Pieces(b_, tile_.lines(), tile_.line_length(), 1, run).rolled([&](Coordinates at) {
      Values values;
      for (uint32_t i = 0; i < run; ++i) {
        Value along = b_.iadd(at.column, i);
        const Coordinates element =
            tile_.major == ir::Major::row ? Coordinates{at.row, along} : Coordinates{along, at.row};
        values.push_back(tensor_.load(tensor_.locate(element), b_.undef(tile_.type.scalar)));
      }
      b_.store(tile_.address(b_, at), b_.vec(values), ir::Space::shared, run * tile_.element_size());
    });
    b_.sm90_publish();
  }

  ir::Builder& b_;
  const Tile& tile_;
  const ir::Instr* load_;
  const Tensor tensor_;
};

}  // namespace

Tile Tile::of(ir::Type factor, ir::Major major, ir::Type accumulator, uint32_t invocations) {
  Tile tile{factor, factor.bits() == 8 ? along_depth(factor) : major};
  // A warpgroup's columns of B must start a panel.
  const WarpGrid grid(accumulator, invocations);
  const bool is_shared_out = grid.has_warpgroups() && factor.use == ir::Use::b && !tile.is_along_depth();
  const uint32_t line_bytes = tile.line_length() * tile.element_size();
  tile.swizzle = std::gcd(line_bytes / (is_shared_out ? grid.across : 1), kWidestSwizzle);
  // Copies into narrow panels are slow, which is worth some padding.
  if (line_bytes > kWidestSwizzle && (!is_shared_out || grid.across == 1)) tile.swizzle = kWidestSwizzle;
  return tile;
}

uint32_t Tile::bytes() const {
  return align_up(lines() * align_up(line_length() * element_size(), swizzle), kTileAlignment);
}

uint32_t Tile::most_bytes(ir::Type factor) {
  auto padded = [&](uint32_t lines, uint32_t length) {
    const uint32_t line_bytes = length * factor.bits() / 8;
    return align_up(lines * (line_bytes > kWidestSwizzle ? align_up(line_bytes, kWidestSwizzle) : line_bytes),
                    kTileAlignment);
  };
  return std::max(padded(factor.rows, factor.columns), padded(factor.columns, factor.rows));
}

// Whole panels and whole groups of eight lines stay out of the swizzle, to end up as constant offsets.
ir::Address Tile::address(ir::Builder& b, Coordinates at, Position step) const {
  const uint32_t step_bytes = step.column * element_size();
  Value line = b.imul(b.iadd(at.row, step.row % kSwizzleLines), swizzle);
  Value byte = b.iadd(b.imul(at.column, element_size()), step_bytes % swizzle);
  Value swizzled = b.ixor(b.umod(byte, swizzle), b.iand(b.ushr(line, 3), swizzle - kChunkBytes));
  Value own = b.iadd(b.iadd(line, swizzled), b.imul(b.udiv(byte, swizzle), panel_bytes()));
  const uint32_t fixed =
      step.row / kSwizzleLines * kSwizzleLines * swizzle + step_bytes / swizzle * panel_bytes();
  return b.unchecked(b.i64(0), b.iadd(b.iadd(own, start), fixed));
}

Values Tile::descriptor(ir::Builder& b, Value own, uint32_t first, uint32_t k) const {
  const uint32_t line = is_along_depth() ? first : k, byte = (is_along_depth() ? k : first) * element_size();
  const uint32_t fixed = line * swizzle + byte / swizzle * panel_bytes() + byte % swizzle;
  Value own_bytes = b.imul(own, is_along_depth() ? swizzle : lines() * element_size());
  // All three distances count chunks: to the start, to the next panel, and to the next eight lines.
  const uint32_t next_panel = is_along_depth() ? 1 : panel_bytes() / kChunkBytes;
  const uint32_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : 3;
  Value chunks = b.iadd(b.udiv(start, kChunkBytes), b.udiv(own_bytes, kChunkBytes));
  return {b.iadd(chunks, (kSharedBase + fixed) / kChunkBytes + (next_panel << 16)),
          b.i32(kSwizzleLines * swizzle / kChunkBytes | mode << 30)};
}

bool is_copied(const ir::Instr* load, const Tile& tile) {
  return load->op != ir::Op::cmat_load_blocks && load->space() == ir::Space::global &&
         !any(load->access() & (ir::Access::coherent | ir::Access::ordered)) &&
         cmat::major_of(load) == tile.major;
}

void fill_tile(ir::Builder& b, const Tile& tile, const ir::Instr* load) { Filler(b, tile, load).fill(); }

void store_tile(ir::Builder& b, const Tile& tile, const cmat::Spread& matrix) {
  auto locate = [&](Coordinates at, Position step) { return tile.address(b, at, step); };
  if (const auto fragments = FragmentAccess::of(matrix.layout, tile.type, tile.major)) {
    fragments->store_shared(b, locate, matrix.slice);
  } else {
    const cmat::Layout lines = tile.major == ir::Major::row ? matrix.layout : matrix.layout.transposed();
    const Coordinates first = position(b, lines.invocation, b.local_invocation_index());
    for (uint32_t e = 0; e < lines.length(); ++e) {
      b.store(locate(first, position(lines.element, e)), element(b, matrix.slice, e), ir::Space::shared,
              tile.element_size());
    }
  }
  b.sm90_publish();
}

cmat::Slice load_tile(ir::Builder& b, const Tile& tile, const cmat::Layout& layout) {
  return FragmentAccess::of(layout, tile.type, tile.major)
      ->load_shared(b, [&](Coordinates at, Position step) { return tile.address(b, at, step); });
}

}  // namespace tessera::sm90
