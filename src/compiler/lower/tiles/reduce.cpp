#include "compiler/lower/tiles/reduce.h"

#include <numeric>

#include "compiler/ir/walk.h"

namespace tessera::tiles {
namespace {

using namespace ir;

class Reducer {
 public:
  Reducer(TileBuilder& tiles, const Instr* reduction, Elements elements, const Tile& result)
      : tiles_(tiles),
        b_(tiles.b),
        cloner_(b_),
        reduction_(reduction),
        source_(reduction->arg(0)->type),
        elements_(elements),
        result_(result),
        lane_(b_.subgroup_invocation()),
        width_(std::gcd(uint32_t{source_.columns}, tiles.lanes)) {}

  void run() {
    const Reduction kind = reduction_->reduction();
    if (kind == Reduction::two_by_two) return pool();
    if (kind == Reduction::row) {
      tiles_.repeat(source_.rows, 1, [&](Value row) { fill_row(row, across_lanes(along_row(row))); });
    } else if (kind == Reduction::column) {
      tiles_.repeat(source_.columns, tiles_.lanes, [&](Value first) {
        Value column = tiles_.add(first, lane_);
        Value total = fold(source_.rows, 1, [&](Value row) { return elements_({row, column}); });
        tiles_.repeat(result_.rows, 1, [&](Value row) { tiles_.write(result_, {row, column}, total); });
      });
    } else {
      Value total = across_lanes(fold(source_.rows, 1, [&](Value row) { return along_row(row); }));
      tiles_.repeat(result_.rows, 1, [&](Value row) { fill_row(row, total); });
    }
  }

 private:
  Value combine(Value first, Value second) { return cloner_.inline_region(reduction_, {first, second})[0]; }

  // The function has no known identity, so the first term starts the total.
  Value fold(uint32_t end, uint32_t step, FunctionRef<Value(Value)> term) {
    Value first = term(b_.i32(0));
    if (end <= step) return first;
    return tiles_.repeat(end - step, step, {first}, [&](Value index, ValueSpan total) {
      return Values{combine(total[0], term(tiles_.add(index, step)))};
    })[0];
  }

  // Leaves a row's total spread over the first `width_` lanes; the others hold copies.
  Value along_row(Value row) {
    Value lane = width_ == tiles_.lanes ? lane_ : b_.umod(lane_, width_);
    return fold(source_.columns, width_, [&](Value first) { return elements_({row, tiles_.add(first, lane)}); });
  }

  Value across_lanes(Value partial) {
    for (uint32_t distance = width_ / 2; distance > 0; distance /= 2) {
      partial = combine(partial, b_.shuffle_xor(partial, distance));
    }
    // The function need not commute, and a whole row must get one value.
    return b_.shuffle(partial, 0);
  }

  void fill_row(Value row, Value total) {
    tiles_.repeat(result_.columns, tiles_.lanes,
                  [&](Value first) { tiles_.write(result_, {row, tiles_.add(first, lane_)}, total); });
  }

  void pool() {
    tiles_.write_lines(result_, [&](const Run& run) {
      Value column = b_.select(run.is_inside, tiles_.scale(run.along, 2), 0);
      auto pair = [&](uint32_t down) {
        Value row = tiles_.add(tiles_.scale(run.line, 2), down);
        Value left = elements_({row, column});
        return combine(left, elements_({row, tiles_.add(column, 1)}));
      };
      Value upper = pair(0);
      return combine(upper, pair(1));
    });
  }

  TileBuilder& tiles_;
  Builder& b_;
  Cloner cloner_;
  const Instr* reduction_;
  Type source_;
  Elements elements_;
  const Tile& result_;
  Value lane_;
  uint32_t width_;
};

}  // namespace

void reduce(TileBuilder& tiles, const Instr* reduction, Elements elements, const Tile& result) {
  Reducer(tiles, reduction, elements, result).run();
}

}  // namespace tessera::tiles
