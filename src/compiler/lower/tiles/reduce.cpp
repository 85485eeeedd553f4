#include "compiler/lower/tiles/reduce.h"

#include <numeric>

#include "compiler/ir/walk.h"

namespace tessera::tiles {
namespace {

using namespace ir;

class Reducer {
 public:
  using Combine = FunctionRef<Value(Value, Value)>;

  Reducer(TileBuilder& tiles, Type source, Elements elements, Combine combine)
      : tiles_(tiles),
        b_(tiles.b),
        source_(source),
        elements_(elements),
        combine_(combine),
        lane_(b_.subgroup_invocation()),
        width_(std::gcd(uint32_t{source.columns}, tiles.lanes)) {}

  void rows(const Tile& result) {
    tiles_.repeat(source_.rows, 1, [&](Value row) {
      Value total = across_lanes(along_row(row));
      tiles_.repeat(result.columns, tiles_.lanes, [&](Value first) {
        tiles_.write(result, {row, tiles_.add(first, lane_)}, total);
      });
    });
  }

  // A transposition that combines as it goes takes one step for each row, where a row alone takes several.
  void rows_by_vectors(FunctionRef<void(Value, Value)> take) {
    const uint32_t lanes = tiles_.lanes;
    const Tile square = tiles_.in_scratch(tiles_.shape(lanes, lanes, {source_.scalar}));
    tiles_.repeat(source_.rows, lanes, [&](Value first) {
      tiles_.repeat(lanes, 1, [&](Value i) {
        tiles_.write(square, {i, lane_}, along_row(tiles_.add(first, i)));
      });
      Values partial(lanes);
      for (uint32_t i = 0; i < lanes; ++i) partial[i] = tiles_.read(square, {b_.i32(i), lane_});
      for (uint32_t block = lanes / 2; block > 0; block /= 2) {
        for (uint32_t i = 0; i < block; ++i) {
          tiles_.swap_across_diagonal(partial[i], partial[i + block], block);
          partial[i] = combine_(partial[i], partial[i + block]);
        }
      }
      take(tiles_.add(first, lane_), partial[0]);
    });
  }

  void columns(const Tile& result) {
    tiles_.repeat(source_.columns, tiles_.lanes, [&](Value first) {
      Value column = tiles_.add(first, lane_);
      Value total = fold(source_.rows, 1, [&](Value row) { return elements_({row, column}); });
      tiles_.repeat(result.rows, 1, [&](Value row) { tiles_.write(result, {row, column}, total); });
    });
  }

  void everything(const Tile& result) {
    Value total = across_lanes(fold(source_.rows, 1, [&](Value row) { return along_row(row); }));
    tiles_.write_lines(result, [&](const Run&) { return total; });
  }

  void two_by_two(const Tile& result) {
    tiles_.write_lines(result, [&](const Run& run) {
      Value column = b_.select(run.is_inside, tiles_.scale(run.along, 2), 0);
      auto pair = [&](uint32_t down) {
        Value row = tiles_.add(tiles_.scale(run.line, 2), down);
        Value left = elements_({row, column});
        return combine_(left, elements_({row, tiles_.add(column, 1)}));
      };
      Value upper = pair(0);
      return combine_(upper, pair(1));
    });
  }

 private:
  // The function has no known identity, so the first term starts the total.
  Value fold(uint32_t end, uint32_t step, FunctionRef<Value(Value)> term) {
    Value first = term(b_.i32(0));
    if (end <= step) return first;
    return tiles_.repeat(end - step, step, {first}, [&](Value index, ValueSpan total) {
      return Values{combine_(total[0], term(tiles_.add(index, step)))};
    })[0];
  }

  // Leaves a row's total spread over the first `width_` lanes; the others hold copies.
  Value along_row(Value row) {
    Value lane = width_ == tiles_.lanes ? lane_ : b_.umod(lane_, width_);
    return fold(source_.columns, width_, [&](Value first) {
      return elements_({row, tiles_.add(first, lane)});
    });
  }

  Value across_lanes(Value partial) {
    for (uint32_t distance = width_ / 2; distance > 0; distance /= 2) {
      partial = combine_(partial, b_.shuffle_xor(partial, distance));
    }
    // The function need not commute, and a whole row must get one value.
    return b_.shuffle(partial, 0);
  }

  TileBuilder& tiles_;
  Builder& b_;
  Type source_;
  Elements elements_;
  Combine combine_;
  Value lane_;
  uint32_t width_;
};

}  // namespace

void reduce(TileBuilder& tiles, const Instr* reduction, Elements elements, const Tile& result) {
  Cloner cloner(tiles.b);
  auto combine = [&](Value first, Value second) {
    return cloner.inline_region(reduction, {first, second})[0];
  };
  Reducer reducer(tiles, reduction->arg(0)->type, elements, combine);
  switch (reduction->reduction()) {
    case Reduction::two_by_two: return reducer.two_by_two(result);
    case Reduction::column: return reducer.columns(result);
    case Reduction::row:
      if (!result.format.is_per_row) return reducer.rows(result);
      return reducer.rows_by_vectors([&](Value rows, Value totals) {
        tiles.write(result, {tiles.b.i32(0), rows}, totals);
      });
    default: return reducer.everything(result);
  }
}

void sum_rows(TileBuilder& tiles, Type type, Elements elements, FunctionRef<void(Value, Value)> take) {
  auto widened = [&](Coordinates at) { return tiles.b.f2f(Scalar::f32, elements(at)); };
  auto add = [&](Value first, Value second) { return tiles.b.fadd(first, second); };
  Reducer(tiles, type.with(Scalar::f32), widened, add).rows_by_vectors(take);
}

}  // namespace tessera::tiles
