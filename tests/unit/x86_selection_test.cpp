// Runs small programs in SIMD form as machine code, for each x86 target that the host can run.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/walk.h"
#include "compiler/x86/compile.h"
#include "compiler/x86/lower.h"
#include "util/bits.h"
#include "util/text.h"

namespace tessera::x86 {
namespace {

using namespace ir;

constexpr size_t kPage = 4096;
constexpr Scalar kNumbers[] = {Scalar::i8,  Scalar::i16, Scalar::i32, Scalar::i64,
                               Scalar::f16, Scalar::f32, Scalar::f64};

// Memory between two pages that fault.
class Pages {
 public:
  explicit Pages(size_t bytes) : size_(align_up(bytes, kPage)) {
    start_ = static_cast<std::byte*>(
        mmap(nullptr, size_ + 2 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(data(), size_, PROT_READ | PROT_WRITE);
  }
  Pages(const Pages&) = delete;
  ~Pages() { munmap(start_, size_ + 2 * kPage); }

  std::byte* data() const { return start_ + kPage; }
  void make_executable() const { mprotect(data(), size_, PROT_READ | PROT_EXEC); }

 private:
  size_t size_;
  std::byte* start_;
};

// The argument block: rows of one value for each lane, then an object to access.
struct Arguments {
  static constexpr uint32_t kRow = 128;

  uint64_t get(unsigned row, Scalar type, unsigned lane) const {
    uint64_t value = 0;
    std::memcpy(&value, &rows[row][lane * byte_size(type)], byte_size(type));
    return value;
  }
  void set(unsigned row, Scalar type, unsigned lane, uint64_t value) {
    std::memcpy(&rows[row][lane * byte_size(type)], &value, byte_size(type));
  }

  std::byte rows[12][kRow];
  std::byte* object;
  uint32_t limit;
};

enum class Source { varying, uniform, general, constant };

class Program {
 public:
  explicit Program(const CompileOptions& options)
      : c_{options, capabilities(options.target), {}}, b(c_.shader) {
    b.cursor = Cursor::end_of(c_.shader.add_function()->region());
    c_.shader.subgroup_size = c_.shader.workgroup_size[0] = c_.caps.lanes;
  }

  Value argument(Scalar type, uint32_t offset) {
    return b.load(type, b.unchecked(b.i64(0), offset), Space::argument, 1);
  }

  Value input(unsigned row, Scalar type, Source source = Source::varying) {
    if (type == Scalar::boolean) return b.ine(input(row, Scalar::i32, source), 0);
    if (source == Source::varying) return b.load_lanes(type, row_address(row), Space::global, 1);
    Value value = argument(type, row * Arguments::kRow);
    if (source == Source::uniform) return value;
    // What comes out of a construct is in a general register.
    Instr* choice = b.if_(b.ine(argument(Scalar::i32, offsetof(Arguments, limit)), 1));
    b.fill(choice->region(0), [&] { return Values{value}; });
    b.fill(choice->region(1),
           [&] { return Values{b.load(type, row_address(row), Space::global, 1, Access::ordered)}; });
    return choice->result(0);
  }

  void output(unsigned row, Value value) { b.store_lanes(row_address(row), value, Space::global, 1); }

  void finish() {
    b.break_(c_.shader.entry());
    c_.run("promote-halves", promote_halves);
    emit_simd_form(c_, kernel_);
  }

  void run(Arguments& arguments) const {
    Pages code(kernel_.code.size()), scratch(kernel_.workgroup_memory);
    std::memcpy(code.data(), kernel_.code.data(), kernel_.code.size());
    code.make_executable();
    reinterpret_cast<CpuEntry>(code.data())(reinterpret_cast<std::byte*>(&arguments), scratch.data(), 0, 0, 0,
                                            1);
  }

  const std::string& assembly() const { return kernel_.assembly; }

 private:
  Address row_address(unsigned row) {
    return b.unchecked(b.space_base(Space::argument), row * Arguments::kRow);
  }

  Compilation c_;
  Kernel kernel_;

 public:
  Builder b;
};

class X86Selection : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const std::string_view name = GetParam();
    const Target host = host_target();
    options_.target = {name == "avx2" ? Isa::avx2 : Isa::avx512, name == "avx512" ? host.extensions : 0};
    options_.debug.validate = options_.keep_text = true;
    options_.debug.spill = name == "avx512_base";
    if (host.isa < options_.target.isa) GTEST_SKIP() << "the host lacks it";
    lanes_ = capabilities(options_.target).lanes;
  }

  // A value for which every op is specified, given that it is operand `index` of `op`.
  uint64_t sample(Op op, unsigned index, Scalar type, Scalar result) {
    const bool is_shift =
        index == 1 && (op == Op::ishl || op == Op::ushr || op == Op::ishr || op == Op::fldexp);
    if (is_shift) return random_() % bit_size(result);
    if (type == Scalar::boolean) return random_() % 2;
    if (op == Op::dot2_bf16 && index < 2) return (random_() & 0x80ff80ff) | 0x3f003f00;
    if (op == Op::f2u || op == Op::f2i) {
      const double magnitude =
          std::ldexp(random_() % 1000 / 1001.0,
                     std::min(bit_size(result) - (op == Op::f2i), type == Scalar::f16 ? 15 : 64U));
      return float_bits(type, op == Op::f2i && random_() % 2 ? -magnitude : magnitude);
    }
    if (is_float(type))
      return float_bits(type, (static_cast<int>(random_() % 2001) - 1000) / (random_() % 4 ? 37.0 : 400.0));
    const uint64_t edges[] = {
        0, 1, 2, low_mask(64), low_mask(bit_size(type) - 1), ~low_mask(bit_size(type) - 1)};
    const uint64_t value =
        (random_() % 3 ? random_() >> random_() % 64 : edges[random_() % 6]) & low_mask(bit_size(type));
    return index == 1 && is(op, Trait::expensive) && value == 0 ? 7 : value;
  }

  void check_arithmetic(Op op, Scalar result, Scalar generic, Source first, Source others);

  CompileOptions options_;
  unsigned lanes_ = 0;
  std::mt19937_64 random_{1};
  Arguments arguments_{};
};

void X86Selection::check_arithmetic(Op op, Scalar result, Scalar generic, Source first, Source others) {
  constexpr unsigned kOutput = 4;
  Program program(options_);
  Values args;
  for (const OperandInfo& operand : info(op).operands) {
    const Scalar named = named_scalar(operand.constraint), type = named != Scalar::none ? named : generic;
    const Source source = args.empty() ? first : others;
    args.push_back(source == Source::constant
                       ? program.b.constant(type, sample(op, args.size(), type, result))
                       : program.input(args.size(), type, source));
  }
  program.b.mode = Mode::exact;
  program.output(kOutput, program.b.alu(op, args, result));
  program.finish();

  for (int round = 0; round < 4; ++round) {
    for (unsigned i = 0; i < args.size(); ++i) {
      for (unsigned lane = 0; lane < lanes_; ++lane)
        arguments_.set(i, args[i]->type.scalar, lane, sample(op, i, args[i]->type.scalar, result));
    }
    program.run(arguments_);
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      uint64_t operands[4] = {};
      for (unsigned i = 0; i < args.size(); ++i) {
        const unsigned from = (i ? others : first) == Source::varying ? lane : 0;
        operands[i] =
            args[i]->is_constant() ? args[i]->bits() : arguments_.get(i, args[i]->type.scalar, from);
      }
      const uint64_t expected = evaluate(op, result, generic, operands),
                     got = arguments_.get(kOutput, result, lane);
      if (is_float(result) && std::isnan(float_value(result, expected)) &&
          std::isnan(float_value(result, got)))
        continue;
      ASSERT_EQ(got, expected) << concat(info(op).name, ' ', name(generic), " to ", name(result), " of ",
                                         operands[0], ", ", operands[1], ", ", operands[2], '\n',
                                         program.assembly());
    }
  }
}

bool satisfies(Scalar type, Constraint constraint) {
  return constraint == Constraint::any || (constraint == Constraint::integer && is_integer(type)) ||
         (constraint == Constraint::floating && is_float(type)) ||
         (constraint == Constraint::bits && !is_float(type)) || named_scalar(constraint) == type;
}

TEST_P(X86Selection, EveryNativeOpOnEveryKindOfOperand) {
  constexpr std::pair<Source, Source> kSources[] = {
      {Source::varying, Source::varying},  {Source::varying, Source::constant},
      {Source::constant, Source::varying}, {Source::general, Source::varying},
      {Source::varying, Source::general},  {Source::uniform, Source::uniform},
      {Source::general, Source::general},  {Source::general, Source::constant}};
  std::vector<Scalar> types(std::begin(kNumbers), std::end(kNumbers));
  types.push_back(Scalar::boolean);
  const Capabilities caps = capabilities(options_.target);
  for (unsigned index = 0; index < kOpCount; ++index) {
    const auto op = static_cast<Op>(index);
    if (!is(op, Trait::alu) || op == Op::frsq) continue;  // An approximation, with a test of its own.
    const bool is_assumed =
        op == Op::select || op == Op::u2u || op == Op::i2i || op == Op::pack64 || op == Op::high32;
    for (Scalar generic : types) {
      for (Scalar result : types) {
        if (!satisfies(generic, info(op).operands[op == Op::select].constraint)) continue;
        if (info(op).result == Constraint::same ? result != generic : !satisfies(result, info(op).result))
          continue;
        if (op == Op::bitcast ? bit_size(result) != bit_size(generic)
                              : !is_assumed && !caps.is_native({op}, result, generic))
          continue;
        for (auto [first, others] : kSources)
          ASSERT_NO_FATAL_FAILURE(check_arithmetic(op, result, generic, first, others));
      }
    }
  }
}

TEST_P(X86Selection, DotProductsOfBytesKnownToBeSmall) {
  constexpr uint32_t kSmall = 0x7f7f7f7f;
  for (Op op : {Op::dot4_ss, Op::dot4_uu, Op::dot4_su}) {
    Program program(options_);
    Value large = program.input(0, Scalar::i32),
          small = program.b.iand(program.input(1, Scalar::i32), kSmall);
    program.output(2, program.b.alu(op, {large, small, 0}));
    program.finish();
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      arguments_.set(0, Scalar::i32, lane, lane == 0 ? 0x80808080 : lane == 1 ? ~0U : random_());
      arguments_.set(1, Scalar::i32, lane, lane < 2 ? kSmall : random_() & kSmall);
    }
    program.run(arguments_);
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      const uint64_t operands[] = {arguments_.get(0, Scalar::i32, lane), arguments_.get(1, Scalar::i32, lane),
                                   0};
      EXPECT_EQ(arguments_.get(2, Scalar::i32, lane), evaluate(op, Scalar::i32, Scalar::i32, operands));
    }
  }
}

TEST_P(X86Selection, ReciprocalSquareRootIsWithinTwoUlps) {
  if (!capabilities(options_.target).has(Op::frsq, Scalar::f32)) GTEST_SKIP() << "it is lowered";
  Program program(options_);
  program.output(1, program.b.frsq(program.input(0, Scalar::f32)));
  program.finish();
  constexpr uint32_t kInfinity = 0x7f800000;
  for (int round = 0; round < 100; ++round) {
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      const uint32_t edges[] = {0, kInfinity, 1};
      arguments_.set(0, Scalar::f32, lane, lane < 3 ? edges[lane] : random_() % kInfinity);
    }
    program.run(arguments_);
    for (unsigned lane = 0; lane < lanes_; ++lane) {
      const double exact = 1 / std::sqrt(float_value(Scalar::f32, arguments_.get(0, Scalar::f32, lane)));
      const auto ulps =
          static_cast<int64_t>(arguments_.get(1, Scalar::f32, lane) - float_bits(Scalar::f32, exact));
      ASSERT_LE(std::abs(ulps), lane < 2 ? 0 : 1) << exact;
    }
  }
}

// 2048 + 1 is 2048 in f16, so a sum that is rounded at every step stays there.
TEST_P(X86Selection, HalvesAreRoundedAtEveryStepOnlyIfExact) {
  for (Mode mode : {Mode::exact, Mode::none}) {
    Program program(options_);
    Builder& b = program.b;
    Value start = program.input(0, Scalar::f16);
    b.mode = mode;
    auto add_one = [&](Value, ValueSpan sum) { return Values{b.fadd(sum[0], 1.0)}; };
    program.output(1, b.for_range(0, 10, 1, {start}, add_one, Unroll::never)[0]);
    program.finish();
    arguments_.set(0, Scalar::f16, 1, float_bits(Scalar::f16, 2048));
    program.run(arguments_);
    EXPECT_EQ(float_value(Scalar::f16, arguments_.get(1, Scalar::f16, 1)), mode == Mode::exact ? 2048 : 2058);
  }
}

TEST_P(X86Selection, APiecewiseGatherKeepsTheBytesWithinTheLimit) {
  Program program(options_);
  Builder& b = program.b;
  const Address at{program.argument(Scalar::i64, offsetof(Arguments, object)), program.input(0, Scalar::i32),
                   program.argument(Scalar::i32, offsetof(Arguments, limit)), b.boolean(true)};
  program.output(1, b.load(Scalar::i32, at, Space::global, 2, Access::piecewise));
  program.finish();
  uint8_t bytes[] = {1, 2, 3, 4, 5, 6, 7, 8};
  arguments_ = {.object = reinterpret_cast<std::byte*>(bytes), .limit = 6};
  for (unsigned lane = 0; lane < lanes_; ++lane) arguments_.set(0, Scalar::i32, lane, 2 * lane - 2);
  program.run(arguments_);
  const uint32_t expected[] = {0x02010000, 0x04030201, 0x06050403, 0x0605, 0};
  for (unsigned lane = 0; lane < std::size(expected); ++lane)
    EXPECT_EQ(arguments_.get(1, Scalar::i32, lane), expected[lane]);
}

TEST_P(X86Selection, DivisionNeverTraps) {
  for (Scalar type : {Scalar::i32, Scalar::i64}) {
    for (Source source : {Source::varying, Source::general}) {
      Program program(options_);
      Value lowest = program.input(0, type, source);
      program.output(3, program.b.idiv(lowest, program.input(1, type, source)));
      program.output(4, program.b.umod(lowest, program.input(2, type, source)));
      program.finish();
      arguments_ = {};
      arguments_.set(0, type, 0, ~low_mask(bit_size(type) - 1));
      arguments_.set(1, type, 0, low_mask(64));
      program.run(arguments_);
      EXPECT_EQ(arguments_.get(3, type, 0), arguments_.get(0, type, 0));
    }
  }
}

TEST_P(X86Selection, Permutes) {
  using Pattern = uint32_t (*)(uint32_t lane, uint32_t lanes);
  constexpr Pattern kPatterns[] = {[](uint32_t lane, uint32_t) { return lane ^ 1; },
                                   [](uint32_t lane, uint32_t) { return lane ^ 4; },
                                   [](uint32_t, uint32_t) { return 0U; },
                                   [](uint32_t lane, uint32_t) { return 2 * lane; },
                                   [](uint32_t lane, uint32_t) { return 2 * lane + 1; },
                                   [](uint32_t lane, uint32_t) { return lane + 3; },
                                   [](uint32_t lane, uint32_t lanes) { return lane / 2 + lane % 2 * lanes; },
                                   [](uint32_t lane, uint32_t lanes) { return lane + lanes; },
                                   [](uint32_t lane, uint32_t) { return lane * lane * 5 / 3 + 64; }};
  for (Scalar type : {Scalar::i16, Scalar::f32, Scalar::i64}) {
    for (Pattern pattern : kPatterns) {
      Program program(options_);
      Builder& b = program.b;
      Values constants;
      for (unsigned lane = 0; lane < lanes_; ++lane) {
        constants.push_back(b.i32(pattern(lane, lanes_)));
        arguments_.set(0, type, lane, random_());
        arguments_.set(1, type, lane, random_());
        arguments_.set(2, Scalar::i32, lane, pattern(lane, lanes_));
      }
      Value first = program.input(0, type), second = program.input(1, type);
      Value fixed = b.lanes(Scalar::i32, constants), loaded = program.input(2, Scalar::i32);
      program.output(3, b.permute(first, fixed));
      program.output(4, b.permute(first, loaded));
      program.output(5, b.permute2(first, second, fixed));
      program.output(6, b.permute2(first, second, loaded));
      program.output(7, b.read_lane(first, program.input(2, Scalar::i32, Source::general)));
      program.finish();
      program.run(arguments_);
      for (unsigned lane = 0; lane < lanes_; ++lane) {
        const unsigned from = pattern(lane, lanes_) % (2 * lanes_);
        for (unsigned row = 3; row < 7; ++row) {
          ASSERT_EQ(arguments_.get(row, type, lane),
                    arguments_.get(row < 5 ? 0 : from / lanes_, type, from % lanes_))
              << program.assembly();
        }
        ASSERT_EQ(arguments_.get(7, type, lane), arguments_.get(0, type, pattern(0, lanes_) % lanes_));
      }
    }
  }
}

enum class Shape { uniform, consecutive, scattered, pointers };

// One access to an object that fills a page, at offsets around both of its ends.
struct AccessCase {
  static constexpr unsigned kOffsets = 0, kEnabled = 1, kData = 4;
  static constexpr uint32_t kDisplacement = 16;

  Value emit(Program& program) const {
    Builder& b = program.b;
    Source source = shape <= Shape::consecutive ? Source::general : Source::varying;
    Address at{
        program.argument(Scalar::i64, offsetof(Arguments, object)),
        b.iadd(program.input(kOffsets, Scalar::i32, source), kDisplacement),
        checked ? program.argument(Scalar::i32, offsetof(Arguments, limit)) : b.i32(kNoLimit),
        masked ? program.input(kEnabled, Scalar::boolean, shape == Shape::uniform ? source : Source::varying)
               : b.boolean(true)};
    if (shape == Shape::pointers) at.base = b.iadd(at.base, program.input(2, Scalar::i64));
    if (!stores)
      return shape == Shape::consecutive
                 ? b.load_lanes(type, at, Space::global, 1)
                 : b.load(type, at, Space::global, std::min(4U, byte_size(type.scalar)));
    Values data;
    for (unsigned i = 0; i < type.rows; ++i)
      data.push_back(
          program.input(kData + i, type.scalar, shape == Shape::uniform ? Source::uniform : Source::varying));
    return shape == Shape::consecutive ? b.store_lanes(at, data[0], Space::global, 1)
                                       : b.store(at, b.vec(data), Space::global, 1);
  }

  // Returns each lane's offset, or kNoLimit where it must touch nothing.
  std::vector<uint32_t> prepare(Arguments& arguments, unsigned lanes, int first,
                                std::mt19937_64& random) const {
    std::vector<uint32_t> offsets;
    const unsigned stride = random() % 2 ? 1 : 7;
    for (unsigned lane = 0; lane < (shape == Shape::uniform ? 1 : lanes); ++lane) {
      const uint32_t offset =
          (first + (shape == Shape::consecutive ? lane : lane * stride % lanes)) * type.bytes();
      const bool inside = offset <= kPage - type.bytes(),
                 enabled = !masked || (random() % 4 && (inside || checked));
      arguments.set(kOffsets, Scalar::i32, lane, offset - kDisplacement);
      arguments.set(kEnabled, Scalar::i32, lane, enabled);
      for (unsigned i = 0; i < type.rows; ++i) arguments.set(kData + i, type.scalar, lane, random());
      offsets.push_back(enabled && inside ? offset : kNoLimit);
    }
    return offsets;
  }

  Shape shape;
  Type type;
  bool stores, checked, masked;
};

void check_access(const AccessCase& access, const CompileOptions& options, unsigned lanes,
                  std::mt19937_64& random) {
  const Type type = access.type;
  const unsigned size = byte_size(type.scalar);
  Program program(options);
  Value loaded = access.emit(program);
  for (unsigned i = 0; i < type.rows && !access.stores; ++i)
    program.output(AccessCase::kData + i, program.b.extract(loaded, i));
  program.finish();

  Pages object(kPage);
  for (size_t i = 0; i < kPage; ++i) object.data()[i] = static_cast<std::byte>(i * 7 + i / 256 + 1);
  const int count = static_cast<int>(kPage / type.bytes()), width = static_cast<int>(lanes);
  for (int first : {0, count - width, count - width + 1, count - 1, count + 1, -3, -1000}) {
    const bool stays_inside = first >= 0 && first <= count - width;
    // Without a limit, offsets do not wrap between lanes.
    if (!access.checked && (first < 0 || (!stays_inside && !access.masked))) continue;
    if (type.rows == 3 && !stays_inside) continue;  // A vector that straddles the limit may go either way.
    Arguments arguments{.object = object.data(), .limit = kPage};
    const std::vector<uint32_t> offsets = access.prepare(arguments, lanes, first, random);
    std::vector<std::byte> expected(object.data(), object.data() + kPage);
    program.run(arguments);
    for (unsigned lane = 0; lane < offsets.size(); ++lane) {
      for (unsigned i = 0; i < type.rows; ++i) {
        uint64_t value = arguments.get(AccessCase::kData + i, type.scalar, lane), in_memory = 0;
        if (offsets[lane] != kNoLimit && access.stores)
          std::memcpy(&expected[offsets[lane] + i * size], &value, size);
        if (offsets[lane] != kNoLimit) std::memcpy(&in_memory, &expected[offsets[lane] + i * size], size);
        ASSERT_TRUE(access.stores || value == in_memory) << "lane " << lane << " from " << first << '\n'
                                                         << program.assembly();
      }
    }
    ASSERT_EQ(std::memcmp(expected.data(), object.data(), kPage), 0) << "from " << first << '\n'
                                                                     << program.assembly();
  }
}

TEST_P(X86Selection, NoAccessLeavesItsObject) {
  for (Shape shape : {Shape::uniform, Shape::consecutive, Shape::scattered, Shape::pointers}) {
    for (Scalar element : {Scalar::i8, Scalar::f16, Scalar::i32, Scalar::f64}) {
      for (unsigned components = 1; components <= (shape == Shape::consecutive ? 1 : 4); ++components) {
        for (unsigned flags = 0; flags < 8; ++flags) {
          const AccessCase access{
              shape, {element, components}, (flags & 1) != 0, (flags & 2) != 0, (flags & 4) != 0};
          SCOPED_TRACE(concat("shape ", static_cast<int>(shape), ", ", access.type, ", flags ", flags));
          ASSERT_NO_FATAL_FAILURE(check_access(access, options_, lanes_, random_));
        }
      }
    }
  }
}

TEST_P(X86Selection, AtomicsGiveTheOldValueAndStayWithinTheLimit) {
  for (Op op : {Op::iadd, Op::ixor, Op::umax, Op::imin}) {
    for (Scalar type : {Scalar::i32, Scalar::i64}) {
      Program program(options_);
      Builder& b = program.b;
      const Address at{program.argument(Scalar::i64, offsetof(Arguments, object)),
                       program.input(0, Scalar::i32, Source::general),
                       program.argument(Scalar::i32, offsetof(Arguments, limit)), b.boolean(true)};
      program.output(1, b.uniform_atomic(type, at, b.constant(type, 12), op, Space::global, Scope::device));
      b.uniform_atomic(type, at, b.constant(type, 64), Op::ior, Space::global, Scope::device);
      program.finish();
      for (uint32_t offset : {0, 8}) {
        uint64_t cells[] = {10, 10}, operands[] = {10, 12};
        arguments_ = {.object = reinterpret_cast<std::byte*>(cells), .limit = 8};
        arguments_.set(0, Scalar::i32, 0, offset);
        program.run(arguments_);
        EXPECT_EQ(arguments_.get(1, type, 0), offset ? 0 : 10);
        EXPECT_EQ(cells[offset / 8], offset ? 10 : evaluate(op, type, type, operands) | 64);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, X86Selection, testing::Values("avx512", "avx512_base", "avx2"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace tessera::x86
