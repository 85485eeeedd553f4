// Lowers every subgroup op for targets with different native sets, and runs it before and after: with all
// invocations active, on random active masks, and in a partly filled subgroup.
#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/ir/text.h"
#include "compiler/ir/validate.h"
#include "compiler/ir/walk.h"
#include "compiler/lower/operations.h"
#include "ir/interpret.h"

namespace tessera {
namespace {

using namespace ir;

struct NativeSet {
  const char* name;
  std::vector<Op> on_words;
  uint32_t shuffle_width = 0;
};

// What a case may use. `partner` is an invocation, chosen at random for each.
struct Inputs {
  Builder& b;
  Value word;
  Value condition;
  Value ballot;
  Value partner;

  // Floats are small whole numbers, so the order of a sum does not matter.
  Value of(Type type) const {
    if (type.is_vector()) return b.vec({of(type.scalar), of(type.scalar), b.constant(type.scalar, 1)});
    if (type == Scalar::boolean) return condition;
    if (is_float(type.scalar)) return b.i2f(type.scalar, b.ishr(word, 29));
    return type == Scalar::i64 ? b.pack64(word, b.bit_reverse(word)) : b.u2u(type.scalar, word);
  }
  // Hides what was read from an invocation that is not active.
  Value if_active(Value source, Value value) const {
    Value exists = b.ult(source, b.shader.subgroup_size);
    Value is_active = b.ballot_bit(b.ballot({Scalar::i32, 4}, b.boolean(true)), source);
    return b.select(b.iand(exists, is_active), value, 0);
  }
};

using Case = FunctionRef<Value(const Inputs&)>;

Shader build(uint32_t size, bool is_full, Case body) {
  Shader shader;
  shader.subgroup_size = size;
  shader.workgroup_size[0] = is_full ? size : 3 * size - 1;
  Instr* main = shader.add_function();
  Builder b(shader, Cursor::end_of(main->region()));
  const Address own = b.unchecked(b.descriptor_read(Scalar::i64, 0, DescriptorKind::buffer, 0, 0, 0),
                                  b.ishl(b.local_invocation_index(), 5));
  Value random = b.load({Scalar::i32, 4}, own, Space::global, 16);
  auto run = [&] {
    Value word = b.extract(random, 0);
    Value wish = b.iand(b.extract(random, 1), size - 1);
    Inputs inputs{b, word, b.ult(word, 0xe0000000), b.read_first(random), wish};
    Value result = body(inputs);
    if (result->type.scalar == Scalar::boolean) result = b.select(result, 1, 0);
    b.store(own, result, Space::global, 16);
  };
  if (is_full) {
    run();
  } else {
    // The first subgroup is whole, but only at run time.
    b.if_then(b.ior(b.ilt(b.extract(random, 2), 0), b.ult(b.local_invocation_index(), size)), run);
  }
  b.break_(main);
  return shader;
}

class LowerSubgroups : public testing::TestWithParam<NativeSet> {
 protected:
  void check(Case body) {
    Capabilities caps;
    caps.shuffle_width = GetParam().shuffle_width;
    caps.is_native = [](const Operation& op, Scalar, Scalar source) {
      return source == Scalar::i32 && std::ranges::count(GetParam().on_words, op.op) != 0;
    };
    // Each case gets the next size, so that all are covered in little time.
    const uint32_t size = 4U << cases_++ % (caps.shuffle_width != 0 ? 4 : 6);
    for (bool is_full : {true, false}) {
      Shader shader = build(size, is_full, body);
      const std::vector<uint32_t> before = interpret(shader);
      const std::string text = print(shader);
      lower::subgroups(shader, caps);
      validate(shader, text);
      for_each(shader.body(), [&](Instr* instr) {
        if (instr->op >= Op::elect && instr->op <= Op::exclusive_scan) {
          ASSERT_TRUE(caps.has(instr)) << info(instr->op).name << " is left of\n" << text;
        }
      });
      ASSERT_TRUE(interpret(shader) == before) << text;
    }
  }
  void check_each_size(Case body) {
    for (unsigned i = 0; i < 6; ++i) check(body);
  }

 private:
  unsigned cases_ = 0;
};

// Seven types against six sizes: every pair comes up.
constexpr Type kTypes[] = {Scalar::boolean, Scalar::i8,  Scalar::i32,     Scalar::i64,
                           Scalar::f16,     Scalar::f64, {Scalar::f32, 3}};

TEST_P(LowerSubgroups, VotesAndBallots) {
  for (Op op : {Op::elect, Op::first_invocation, Op::last_invocation, Op::active_count, Op::subgroup_count}) {
    check_each_size([&](const Inputs& in) { return in.b.emit({op}, named_scalar(info(op).result), {}); });
  }
  for (Op op : {Op::vote_any, Op::vote_all, Op::quad_any, Op::quad_all}) {
    check_each_size([&](const Inputs& in) { return in.b.emit({op}, Scalar::boolean, {in.condition}); });
    check_each_size(
        [&](const Inputs& in) { return in.b.emit({op}, Scalar::boolean, {in.b.inot(in.condition)}); });
  }
  check_each_size([](const Inputs& in) { return in.b.ballot({Scalar::i32, 4}, in.condition); });
  check_each_size([](const Inputs& in) { return in.b.inverse_ballot(in.ballot); });
  check_each_size([](const Inputs& in) { return in.b.ballot_bit(in.ballot, in.partner); });
  check_each_size(
      [](const Inputs& in) { return in.b.ballot_find_lsb(in.b.iand(in.ballot, in.b.ushr(in.word, 29))); });
  check_each_size(
      [](const Inputs& in) { return in.b.ballot_find_msb(in.b.iand(in.ballot, in.b.ushr(in.word, 29))); });
  for (Relation relation :
       {Relation::all, Relation::eq, Relation::lt, Relation::le, Relation::gt, Relation::ge}) {
    check_each_size([&](const Inputs& in) { return in.b.subgroup_mask({Scalar::i32, 4}, relation); });
    check_each_size([&](const Inputs& in) { return in.b.ballot_count(in.ballot, relation); });
  }
}

TEST_P(LowerSubgroups, ACountIsOfThoseActiveAtItsBallot) {
  check_each_size([](const Inputs& in) {
    Value ballot = in.b.ballot({Scalar::i32, 4}, in.b.boolean(true));
    return in.b.if_else(
        in.condition, [&] { return Values{in.b.ballot_count(ballot, Relation::all)}; },
        [&] { return Values{in.word}; })[0];
  });
}

TEST_P(LowerSubgroups, AllEqual) {
  for (Type type : kTypes) {
    check([&](const Inputs& in) { return in.b.vote_equal(in.of(type)); });
    check([&](const Inputs& in) { return in.b.vote_equal(in.b.read_first(in.of(type))); });
  }
  check([](const Inputs& in) { return in.b.vote_equal(in.b.select(in.condition, 0.0, -0.0)); });
  check([](const Inputs& in) { return in.b.vote_equal(in.b.constant(Scalar::f32, 0x7fc00000)); });
}

TEST_P(LowerSubgroups, Shuffles) {
  const Operation operations[] = {{Op::shuffle},      {Op::shuffle_xor},    {Op::shuffle_up},
                                  {Op::shuffle_down}, {Op::quad_broadcast}, {Op::rotate},
                                  {Op::rotate, {2}},  {Op::read_invocation}};
  for (const Operation& operation : operations) {
    for (Type type : kTypes) {
      check([&](const Inputs& in) {
        Builder& b = in.b;
        const Op op = operation.op;
        Value self = b.subgroup_invocation();
        Value index = op == Op::shuffle
                          ? in.partner
                          : b.iand(b.read_first(in.partner), op == Op::quad_broadcast ? 3 : 127);
        const uint32_t cluster = op == Op::quad_broadcast  ? 4
                                 : operation.slots[0] != 0 ? 2
                                                           : b.shader.subgroup_size;
        Value position = op == Op::shuffle_xor                        ? b.ixor(self, index)
                         : op == Op::shuffle_up                       ? b.isub(self, index)
                         : op == Op::shuffle_down || op == Op::rotate ? b.iadd(self, index)
                                                                      : index;
        if (op == Op::rotate || op == Op::quad_broadcast) {
          position = b.ior(b.iand(self, ~(cluster - 1)), b.iand(position, cluster - 1));
        }
        return in.if_active(position, b.emit(operation, type, {in.of(type), index}));
      });
    }
  }
}

TEST_P(LowerSubgroups, ReductionsAndScans) {
  for (Op kind : {Op::reduce, Op::clustered_reduce, Op::inclusive_scan, Op::exclusive_scan}) {
    uint32_t round = 0;
    for (Type type : kTypes) {
      const std::vector<Op> ops =
          is_float(type.scalar) ? std::vector{Op::fadd, Op::fmin, Op::fmax}
          : is_integer(type.scalar)
              ? std::vector{Op::iadd, Op::imul, Op::imin, Op::umin, Op::imax, Op::iand, Op::ixor}
              : std::vector{Op::iand, Op::ior, Op::ixor};
      for (Op op : ops) {
        const uint32_t cluster = kind == Op::clustered_reduce ? 1U << round++ % 7 : 0;
        check([&](const Inputs& in) {
          Value value = op == Op::imul ? in.b.ior(in.of(type), 1) : in.of(type);
          return in.b.emit({kind, {static_cast<uint32_t>(op), cluster}}, type, {value});
        });
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Native, LowerSubgroups,
    testing::Values(NativeSet{"shuffle", {Op::shuffle}},
                    NativeSet{"narrow_shuffle", {Op::shuffle, Op::shuffle_xor, Op::read_invocation}, 8},
                    NativeSet{"reductions", {Op::shuffle, Op::inclusive_scan, Op::reduce}},
                    NativeSet{"scans",
                              {Op::shuffle, Op::exclusive_scan, Op::active_count, Op::shuffle_up,
                               Op::clustered_reduce}}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace tessera
