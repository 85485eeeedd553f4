// SIMD form must compute what the invocations do, and keep its contract. The programs have no races, and lean
// towards what vectorising rewrites: values of every degree of uniformity, addresses with a shape, and jumps,
// barriers and subgroup ops under divergence.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "compiler/analysis/uniformity.h"
#include "compiler/interp/interpreter.h"
#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/memory.h"
#include "compiler/opt/optimize.h"
#include "compiler/simd/simd.h"

namespace tessera {
namespace {

using namespace ir;

constexpr uint32_t kWorkgroups = 3, kMaxInvocations = 128;
// Each store has a row of the output to itself.
constexpr uint32_t kInputBytes = 2046, kRows = 16, kRowBytes = kMaxInvocations * 32;

class RandomKernel {
 public:
  RandomKernel(Shader& shader, uint32_t seed) : b_(shader), random_(seed) {
    shader.workgroup_size = {one_of({1U, 4U, 8U, 16U, 24U, 32U, 32U, 48U, 64U, 64U, 100U}), 1, 1};
    if (shader.invocations() % 8 == 0 && below(3) == 0)
      shader.workgroup_size = {4, shader.invocations() / 4, 1};
    shader.subgroup_size = one_of({4, 8, 16, 32, 32, 32, 64, 128});
    has_barriers_ = below(2) == 0;
    has_subgroup_ops_ = below(2) == 0;
    shared_ = shader.add_variable({"exchange", Space::shared, 4 * shader.invocations()});
    local_ = shader.add_variable({"array", Space::local, 16});
    Instr* function = shader.add_function();
    b_.fill(function->region(), [&] {
      start();
      targets_ = {{function}};
      statements(14, 0);
      for (unsigned i = 0; i < 3; ++i) output();
      return Values{};
    });
  }

 private:
  struct Target {
    Instr* construct;
    Value next_counter = nullptr;
  };

  uint32_t below(size_t bound) { return random_() % bound; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  void start() {
    auto base = [&](uint32_t binding) {
      return b_.descriptor_read(Scalar::i64, 0, DescriptorKind::buffer, 0, binding, 0);
    };
    id_ = b_.local_invocation_index();
    Value workgroup = b_.workgroup_id(0);
    input_ = {base(0), b_.i32(0), b_.i32(kInputBytes), b_.boolean(true)};
    output_ = b_.iadd(base(1), b_.u2u(Scalar::i64, b_.imul(workgroup, kRows * kRowBytes)));
    seeds_ = {id_,
              id_,
              workgroup,
              b_.subgroup_id(),
              b_.subgroup_invocation(),
              b_.iadd(b_.imul(workgroup, 64), id_)};
    numbers_ = {b_.load(Scalar::i32, b_.advance(input_, b_.imul(id_, 4)), Space::global, 4)};
    for (uint32_t offset = 0; offset < 16; offset += 4)
      b_.store(b_.address_of(local_, offset), number(), Space::local, 4);
    if (has_barriers_) exchange();
  }

  Value recent() {
    if (below(3) == 0) return seeds_[below(seeds_.size())];
    return numbers_[numbers_.size() - 1 - below(std::min<size_t>(numbers_.size(), 6))];
  }
  Value constant() { return b_.i32(one_of({0, 1, -1, 2, 3, 4, 7, 8, 15, 16, -16, 31, 32, 64})); }
  Value number() { return below(2) == 0 ? constant() : recent(); }

  Value condition() {
    if (below(3) == 0) return b_.ine(b_.iand(recent(), 1U << below(6)), 0);
    Value a = recent(), b = number();
    if (below(4) == 0) std::swap(a, b);
    return b_.alu(one_of({Op::ine, Op::ilt, Op::ige, Op::ult, Op::uge}), {a, b});
  }

  Value expression() {
    switch (below(6)) {
      case 0: return b_.alu(one_of({Op::ishl, Op::ushr, Op::ishr}), {recent(), 1 + below(5)});
      case 1:
        return b_.alu(one_of({Op::udiv, Op::umod}),
                      {recent(), b_.iadd(b_.imul(seeds_[2], 8 * below(3)), one_of({3, 8, 18, 32}))});
      case 2: return b_.select(condition(), number(), number());
      case 3: return b_.alu(one_of({Op::iand, Op::iand, Op::ior, Op::ixor, Op::umin}), {recent(), number()});
      default: return b_.alu(one_of({Op::iadd, Op::iadd, Op::isub, Op::imul}), {recent(), number()});
    }
  }

  Type data_type() {
    return {one_of({Scalar::i8, Scalar::i16, Scalar::i32, Scalar::i32, Scalar::i64}),
            one_of({1U, 1U, 2U, 3U, 4U})};
  }

  Value input() {
    const Type type = data_type();
    const uint32_t size = byte_size(type.scalar);
    Address address = b_.advance(input_, b_.imul(below(2) == 0 ? recent() : expression(),
                                                 size * one_of({1U, 1U * type.rows, 2U, 9U})));
    if (below(4) == 0)
      address = b_.advance(address, b_.imul(b_.imul(b_.ushr(id_, 2 + below(2)), seeds_[2]), 40));
    if (below(4) == 0) address.enable = condition();
    if (below(4) == 0) {
      address.enable = b_.iand(address.enable, b_.ult(address.offset, kInputBytes - 32));
      address.limit = b_.i32(kNoLimit);
      if (below(2) == 0)
        address.base = b_.iadd(address.base, b_.u2u(Scalar::i64, std::exchange(address.offset, b_.i32(0))));
    }
    Value sum = b_.i32(0);
    for (Value component : b_.components(b_.load(type, address, Space::global, size))) {
      sum = b_.iadd(b_.imul(sum, 3), b_.u2u(Scalar::i32, component));
    }
    // An access that is partly past its limit may give part of its data.
    if (type.bytes() > size || size == 8) sum = b_.select(b_.ult(address.offset, kInputBytes - 32), sum, 0);
    if (address.limit->equals(kNoLimit) || size == 8 || below(2) == 0) return sum;
    if (below(2) == 0) address.limit = b_.i32(size * (1 + below(40)));
    return b_.iadd(sum, b_.u2u(Scalar::i32,
                               b_.load(type.scalar, b_.advance(address, type.bytes()), Space::global, size)));
    return sum;
  }

  void output() {
    if (rows_ == kRows) return;
    Address address{b_.iadd(output_, rows_++ * kRowBytes), b_.i32(0),
                    b_.i32(below(4) == 0 ? kNoLimit : kRowBytes), b_.boolean(true)};
    if (below(6) == 0) {
      address.offset = b_.imul(b_.iand(recent(), 63), 4);
      b_.atomic(Scalar::i32, address, recent(), one_of({Op::iadd, Op::ixor, Op::umax}), Space::global,
                Scope::device);
      return;
    }
    const Type type = data_type();
    const uint32_t size = byte_size(type.scalar);
    Value place = below(3) != 0 ? id_ : b_.ixor(id_, one_of({1, 5, 15, 16, 127}));
    address.offset =
        b_.imul(place, below(3) == 0 ? std::min(32U, type.bytes() + size * below(3)) : type.bytes());
    if (below(6) == 0) {
      address.offset = b_.imul(b_.iand(place, ~8U), type.bytes());
      address.enable = b_.ieq(b_.iand(place, 8), 8 * below(2));
    }
    Values components(type.rows);
    for (Value& component : components) component = b_.u2u(type.scalar, recent());
    b_.store(address, b_.vec(components), Space::global, size);
  }

  void exchange() {
    b_.store(b_.address_of(shared_, b_.imul(id_, 4)), recent(), Space::shared, 4);
    b_.barrier(Scope::workgroup, Orders::shared);
    if (below(3) == 0) {
      b_.atomic(Scalar::i32, b_.address_of(shared_, b_.imul(recent(), 4)), recent(), Op::iadd, Space::shared,
                Scope::workgroup);
      b_.barrier(Scope::workgroup, Orders::shared);
    }
    numbers_.push_back(
        b_.load(Scalar::i32, b_.address_of(shared_, b_.imul(expression(), 4)), Space::shared, 4));
    b_.barrier(Scope::workgroup, Orders::shared);
  }

  // Zero from an invocation that is not active.
  Value shuffle() {
    Value index =
        b_.iand(below(2) == 0 ? recent() : b_.ixor(seeds_[4], constant()), b_.shader.subgroup_size - 1);
    Value word = b_.i32(0);
    for (uint32_t i = 0; i * 32 < b_.shader.subgroup_size; ++i) {
      word = b_.select(b_.ieq(b_.ushr(index, 5), i), b_.ballot_word(true, i), word);
    }
    return b_.imul(b_.shuffle(recent(), index), b_.iand(b_.ushr(word, b_.iand(index, 31)), 1));
  }

  Value subgroup_op() {
    const Op op = one_of({Op::iadd, Op::umin, Op::ixor});
    switch (below(8)) {
      case 0: return b_.reduce(recent(), op);
      case 1: return b_.clustered_reduce(recent(), op, std::min(b_.shader.subgroup_size, 2U << below(6)));
      case 2: return b_.inclusive_scan(recent(), op);
      case 3: return b_.exclusive_scan(recent(), op);
      case 4: return b_.select(below(2) == 0 ? b_.vote_any(condition()) : b_.vote_all(condition()), 1, 2);
      case 5: return b_.ballot_word(condition(), below(std::max(1U, b_.shader.subgroup_size / 32)));
      default: return shuffle();
    }
  }

  void collective(Scope scope) {
    if (rows_ == kRows) return;
    Value value = recent(), group = scope == Scope::subgroup ? seeds_[3] : b_.i32(0);
    b_.collective(scope, [&] {
      Value lane = b_.subgroup_invocation();
      Address address = b_.unchecked(output_, b_.imul(b_.iadd(b_.imul(group, 16), lane), 4));
      b_.if_then(b_.ult(lane, 7), [&] {
        b_.store(b_.advance(address, rows_++ * kRowBytes), b_.iadd(value, lane), Space::global, 4);
      });
    });
  }

  void statements(unsigned count, unsigned depth) {
    auto cell = [&] { return b_.address_of(local_, b_.imul(b_.iand(number(), 3), 4)); };
    for (unsigned i = 0; i < count; ++i) {
      const uint32_t kind = below(depth < 3 ? 17 : 13);
      if (kind == 0) b_.store(cell(), recent(), Space::local, 4);
      if (kind == 1) numbers_.push_back(b_.load(Scalar::i32, cell(), Space::local, 4));
      if (kind == 2 || kind == 3) output();
      if (kind == 4 || kind == 5) numbers_.push_back(input());
      if (kind == 6 && has_barriers_) below(4) == 0 ? collective(Scope::workgroup) : exchange();
      if (kind == 7 && has_subgroup_ops_)
        below(6) == 0 ? collective(Scope::subgroup) : numbers_.push_back(subgroup_op());
      if (kind >= 8 && kind < 13) numbers_.push_back(expression());
      if (kind == 13 || kind == 14) nest(b_.if_(condition()), depth);
      if (kind == 15) nest(below(2) == 0 ? b_.scope() : b_.if_(condition()), depth);
      if (kind == 16) nest(b_.loop({b_.i32(0), number(), recent()}), depth);
    }
  }

  void jump(const Target& target) {
    Instr* construct = target.construct;
    if (target.next_counter == nullptr || below(5) == 0) {
      b_.break_(construct, construct->op == Op::function ? Values{} : Values{recent(), number()});
      return;
    }
    b_.continue_(construct, {target.next_counter, b_.iadd(construct->param(1), constant()), recent()});
  }

  void nest(Instr* construct, unsigned depth) {
    for (Region& region : construct->regions()) {
      const size_t visible = numbers_.size();
      b_.fill(region, [&] {
        targets_.push_back({construct});
        if (construct->op == Op::loop) {
          const ValueSpan params = construct->params();
          b_.break_if(b_.uge(params[0], b_.iand(number(), 3)), construct, params.subspan(1));
          targets_.back().next_counter = b_.iadd(params[0], 1);
          numbers_.insert(numbers_.end(), params.begin(), params.end());
        }
        statements(below(construct->op == Op::loop ? 8 : 5), depth + 1);
        jump(below(5) == 0 ? targets_[below(targets_.size())] : targets_.back());
        targets_.pop_back();
        return Values{};
      });
      numbers_.resize(visible);
    }
    numbers_.insert(numbers_.end(), construct->results().begin(), construct->results().end());
  }

  Builder b_;
  std::mt19937 random_;
  bool has_barriers_, has_subgroup_ops_;
  uint32_t shared_, local_, rows_ = 0;
  Value id_ = nullptr, output_ = nullptr;
  Address input_;
  Values seeds_, numbers_;
  std::vector<Target> targets_;
};

std::vector<uint32_t> results_of(const Shader& shader, uint32_t lanes) {
  std::vector<uint32_t> input(kInputBytes / 4 + 1), output(kWorkgroups * kRows * kRowBytes / 4);
  std::ranges::generate(input, std::mt19937(1));
  const interp::Binding buffers[] = {{.memory = std::as_writable_bytes(std::span(input))},
                                     {.binding = 1, .memory = std::as_writable_bytes(std::span(output))}};
  interp::run(shader, {.buffers = buffers, .workgroup_count = {kWorkgroups, 1, 1}, .native_lanes = lanes});
  return output;
}

bool keeps_contract(const Shader& shader) {
  const analysis::Uniformity uniformity(shader);
  return !any_of(shader.body(), [&](const Instr* instr) {
    const bool by_lanes = instr->op == Op::load_lanes || instr->op == Op::store_lanes;
    const unsigned uniform_operands = by_lanes                          ? 3
                                      : instr->op == Op::if_            ? 1
                                      : instr->op == Op::uniform_atomic ? 5
                                                                        : 0;
    auto varies = [&](Value arg) { return !uniformity.is_uniform(arg); };
    return std::ranges::any_of(instr->args().first(uniform_operands), varies) ||
           (instr->is(Trait::convergent) && instr->op != Op::barrier) ||
           (instr->has(Attribute::space) && instr->space() == Space::local);
  });
}

// --gtest_random_seed chooses other programs.
TEST(Simd, KeepsTheResultsOfRandomKernels) {
  CompileOptions options;
  options.debug.validate = true;
  const uint32_t first = GTEST_FLAG_GET(random_seed) * 1000;
  for (uint32_t seed = first; seed < first + 400; ++seed) {
    SCOPED_TRACE(seed);
    Compilation c{options};
    c.caps.lanes = seed % 2 == 0 ? 16 : 8;
    const RandomKernel kernel(c.shader, seed);
    validate(c.shader, "the generator");
    lower::lay_out_variables(c.shader);
    opt::optimize(c);
    const std::string source = print(c.shader);
    const std::vector<uint32_t> expected = results_of(c.shader, c.caps.lanes);
    ASSERT_NO_THROW(simd::vectorize(c)) << source;
    ASSERT_TRUE(keeps_contract(c.shader)) << source << print(c.shader);
    const std::vector<uint32_t> actual = results_of(c.shader, c.caps.lanes);
    const size_t word = std::ranges::mismatch(actual, expected).in1 - actual.begin();
    ASSERT_EQ(word, actual.size()) << "byte " << word * 4 << " is " << actual[word] << ", not "
                                   << expected[word] << '\n'
                                   << source << print(c.shader);
  }
}

}  // namespace
}  // namespace tessera
