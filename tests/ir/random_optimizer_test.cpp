// The optimiser must not change what a random program computes. The programs lean towards what it rewrites:
// repeated operands, telling constants, variables, and jumps out of several constructs at once.
#include <gtest/gtest.h>

#include <random>

#include "compiler/ir/builder.h"
#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "compiler/opt/optimize.h"
#include "ir/interpret.h"

namespace tessera {
namespace {

using namespace ir;

class RandomProgram {
 public:
  RandomProgram(Shader& shader, uint32_t seed) : b_(shader), random_(seed) {
    shader.workgroup_size = {16, 1, 1};
    Instr* function = shader.add_function();
    b_.fill(function->region(), [&] {
      Value id = b_.local_invocation_index();
      buffer_ =
          b_.unchecked(b_.descriptor_read(Scalar::i64, 0, DescriptorKind::buffer, 0, 0, 0), b_.imul(id, 256));
      numbers_ = {id, b_.load(Scalar::i32, buffer_, Space::global, 4),
                  b_.load(Scalar::i32, b_.advance(buffer_, 4), Space::global, 4)};
      for (uint32_t i = 0; i < kVariables; ++i) {
        shader.add_variable({"v", Space::local, 4 * kCells});
        for (uint32_t cell = 0; cell < kCells; ++cell)
          b_.store(b_.address_of(i, 4 * cell), number(), Space::local, 4);
      }
      targets_ = {{function}};
      statements(12, 0);
      for (uint32_t i = 0; i < kVariables * kCells; ++i) {
        output(b_.load(Scalar::i32, b_.address_of(i / kCells, i % kCells * 4), Space::local, 4));
      }
      return Values{};
    });
  }

 private:
  static constexpr uint32_t kVariables = 3, kCells = 2;
  struct Target {
    Instr* construct;
    Value next_counter = nullptr;
  };

  uint32_t below(size_t bound) { return random_() % bound; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  Value recent() { return numbers_[numbers_.size() - 1 - below(std::min<size_t>(numbers_.size(), 4))]; }
  Value number() { return below(3) == 0 ? b_.i32(one_of({0, 1, -1, 2, 3, 4, 15, 16, -16, 255})) : recent(); }
  Value alu(Op op, Type type, ValueSpan args) { return b_.emit({op}, type, args); }

  Value condition() {
    if (below(16) == 0) return b_.boolean(below(2) != 0);
    if (below(6) == 0) return alu(Op::inot, Scalar::boolean, {condition()});
    if (below(6) == 0)
      return alu(one_of({Op::iand, Op::ior, Op::ixor}), Scalar::boolean, {condition(), condition()});
    if (below(12) == 0) return alu(Op::select, Scalar::boolean, {condition(), condition(), condition()});
    return alu(one_of({Op::ieq, Op::ine, Op::ilt, Op::ige, Op::ult, Op::uge}), Scalar::boolean,
               {number(), number()});
  }

  Value expression() {
    const Scalar word = Scalar::i32;
    switch (below(10)) {
      case 0:
        return alu(one_of({Op::ishl, Op::ushr, Op::ishr}), word, {number(), b_.i32(one_of({1, 2, 4, 20}))});
      case 1:
        return alu(one_of({Op::udiv, Op::umod, Op::imod, Op::irem, Op::idiv}), word,
                   {number(), b_.i32(one_of({1, 3, 4, 16}))});
      case 2: return alu(one_of({Op::ineg, Op::inot}), word, {number()});
      case 3: return alu(Op::select, word, {condition(), number(), number()});
      case 4: {
        Value value = number();
        for (Scalar type : {one_of({Scalar::i8, Scalar::i16, Scalar::i64}),
                            one_of({Scalar::i8, Scalar::i16, Scalar::i32, Scalar::i64}), word}) {
          value = alu(one_of({Op::u2u, Op::i2i}), type, {value});
        }
        return value;
      }
      case 5:
        return alu(one_of({Op::iand, Op::ior, Op::ixor, Op::umin, Op::imax}), word, {number(), number()});
      default:
        return alu(one_of({Op::iadd, Op::iadd, Op::isub, Op::imul, Op::iand}), word, {number(), number()});
    }
  }

  Address cell() {
    Value index = below(6) == 0 ? b_.iand(recent(), kCells - 1) : b_.i32(below(kCells));
    return b_.address_of(below(kVariables), b_.imul(index, 4));
  }

  void output(Value value) { b_.store(b_.advance(buffer_, outputs_++ % 64 * 4), value, Space::global, 4); }

  void statements(unsigned count, unsigned depth) {
    for (unsigned i = 0; i < count; ++i) {
      switch (below(depth < 4 ? 13 : 10)) {
        case 0:
        case 1: b_.store(cell(), number(), Space::local, 4); break;
        case 2: numbers_.push_back(b_.load(Scalar::i32, cell(), Space::local, 4)); break;
        case 3: output(recent()); break;
        case 4:
          numbers_.push_back(b_.load(Scalar::i32, b_.advance(buffer_, below(4) * 4), Space::global, 4));
          break;
        case 10: nest(b_.if_(condition()), depth); break;
        case 11: nest(below(2) == 0 ? b_.scope() : b_.if_(condition()), depth); break;
        case 12: nest(b_.loop({b_.i32(0)}), depth); break;
        default: numbers_.push_back(expression());
      }
    }
  }

  void nest(Instr* construct, unsigned depth) {
    Value trips = nullptr;
    for (Region& region : construct->regions()) {
      const size_t visible = numbers_.size();
      b_.fill(region, [&] {
        targets_.push_back({construct});
        if (construct->op == Op::loop) {
          trips = below(2) == 0 ? b_.i32(below(4)) : b_.iand(recent(), 3);
          b_.break_if(b_.uge(construct->param(0), trips), construct);
          targets_.back().next_counter = b_.iadd(construct->param(0), 1);
          numbers_.push_back(construct->param(0));
        }
        statements(below(5), depth + 1);
        const Target& target = below(4) == 0 ? targets_[below(targets_.size())] : targets_.back();
        target.next_counter&& below(5) != 0 ? b_.continue_(target.construct, {target.next_counter})
                                            : b_.break_(target.construct);
        targets_.pop_back();
        return Values{};
      });
      numbers_.resize(visible);
    }
  }

  Builder b_;
  std::mt19937 random_;
  Address buffer_;
  Values numbers_;
  std::vector<Target> targets_;
  uint32_t outputs_ = 0;
};

TEST(Optimizer, KeepsTheResultsOfRandomPrograms) {
  CompileOptions options;
  options.debug.validate = true;
  for (uint32_t seed = 0; seed < 1500; ++seed) {
    Compilation c{options};
    const RandomProgram program(c.shader, seed);
    validate(c.shader, "the generator");
    const std::string source = print(c.shader);
    const std::vector<uint32_t> expected = interpret(c.shader);
    SCOPED_TRACE(seed);
    opt::optimize_source(c);
    opt::optimize(c);
    ASSERT_TRUE(interpret(c.shader) == expected) << source << print(c.shader);
  }
}

}  // namespace
}  // namespace tessera
