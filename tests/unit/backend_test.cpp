// Tests the shared back end on a toy instruction set. Random programs run before and after scheduling and
// allocation, and must write the same output; small ones pin down the quality of the result.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "compiler/backend/allocation.h"
#include "compiler/backend/passes.h"
#include "tessera/compiler.h"

namespace tessera::backend {
namespace {

enum : File { kPredicate, kGeneral, kSlot };
enum : Opcode { kMix = kFirstTargetOpcode, kConstant, kOutput, kLoad, kBranch, kExit, kDivide, kAdd };

constexpr RegisterFile kFiles[] = {
    {.name = "p", .count = 4, .spills_to = kGeneral},
    {.name = "r", .count = 255, .reserved = 1 << 5, .max_alignment = 4, .spills_to = kSlot},
    {.name = "s"},
};
constexpr FixedOperand kDivideOperands[] = {{0, 0}, {1, 20}, {2, 0}};  // One is beyond most limits.
constexpr OpcodeInfo kOpcodes[] = {
    {.name = "mix", .latency = 4},
    {.name = "constant", .flags = kRematerializable},
    {.name = "output", .writes = 1},
    {.name = "load", .reads = 2, .latency = 100},
    {.name = "branch"},
    {.name = "exit"},
    {.name = "divide", .fixed = kDivideOperands},
    {.name = "add", .flags = kCommutable},
};
constexpr Isa kToy{kFiles, kOpcodes, [](const Isa&, const Instruction& instruction, unsigned source) {
                     return instruction.opcode == kAdd && source == 1;
                   }};

// Every result is a hash of the sources. A branch is taken at random, from its modifiers and a counter.
class Machine {
 public:
  explicit Machine(bool allocated) : allocated_(allocated) {}

  std::vector<uint64_t> run(const Function& function) {
    std::mt19937 decisions(1);
    for (const Block* block = function.blocks[0];;) {
      for (const Instruction* instruction : block->instructions) execute(*instruction);
      if (block->successors.empty()) return output_;
      bool branches = block->successors.size() == 2;
      const Block* next = block->successors[branches ? decisions() % 2 : 0];
      std::vector<uint64_t> arguments;
      for (Value argument : block->arguments) arguments.push_back(cell(argument, 0));
      for (size_t i = 0; i < arguments.size(); ++i) cell(next->parameters[i], 0) = arguments[i];
      block = next;
    }
  }

 private:
  uint64_t& cell(const Operand& operand, unsigned i) {
    return cells_[{operand.file(), allocated_ ? operand.reg + i : operand.values()[i].index()}];
  }

  void execute(const Instruction& instruction) {
    if (instruction.opcode == kSwap)
      return std::swap(cell(instruction.result(0), 0), cell(instruction.result(1), 0));
    uint64_t hash = instruction.modifiers;
    for (const Operand& source : instruction.sources()) {
      for (unsigned i = 0; i < source.width; ++i) hash = hash * 0x9e3779b97f4a7c15 + cell(source, i);
    }
    if (instruction.opcode == kOutput || instruction.opcode == kBranch) output_.push_back(hash);
    for (const Operand& result : instruction.results()) {
      for (unsigned i = 0; i < result.width; ++i) cell(result, i) = hash++;
    }
  }

  bool allocated_;
  std::map<std::pair<File, uint32_t>, uint64_t> cells_;
  std::vector<uint64_t> output_;
};

class RandomProgram {
 public:
  RandomProgram(Function& function, uint32_t seed) : function_(function), builder_(function), random_(seed) {
    for (File file : {kPredicate, kGeneral})
      visible_[file].push_back(builder_.define(kConstant, file, {}, random_()));
    sequence(3);
    for (unsigned i = below(20); i > 0; --i) builder_.emit(kOutput, {}, {pick(any_file())});
    builder_.emit(kExit, {}, {});
    builder_.end_block({});
  }

 private:
  unsigned below(size_t bound) { return random_() % bound; }
  File any_file() { return below(4) ? kGeneral : kPredicate; }
  Value pick(File file) {
    return visible_[file][visible_[file].size() - 1 - below(std::min<size_t>(visible_[file].size(), 30))];
  }
  void show(std::span<const Value> values) {
    for (Value value : values) visible_[value.file()].push_back(value);
  }

  Operand source_tuple(unsigned width) {
    std::vector<Value>& general = visible_[kGeneral];
    if (below(2) && general.size() >= width) return function_.tuple(std::span(general).last(width));
    std::vector<Value> values(width);
    for (Value& value : values) value = pick(kGeneral);
    return function_.tuple(values);
  }

  void instruction() {
    auto fresh = [&](File file) { return Operand(function_.new_value(file)); };
    unsigned width = 1 + below(4);
    Instruction* made = nullptr;
    switch (below(9)) {
      case 0: made = &builder_.emit(kConstant, {fresh(any_file())}, {}, random_()); break;
      case 1: made = &builder_.emit(kOutput, {}, {source_tuple(width), pick(any_file())}); break;
      case 2: made = &builder_.emit(kLoad, {function_.new_tuple(kGeneral, width)}, {source_tuple(2)}); break;
      case 3:
        made = &builder_.emit(kDivide, {fresh(kGeneral), fresh(kGeneral)}, {pick(kGeneral), pick(kGeneral)});
        break;
      case 4: made = &builder_.emit(kCopy, {fresh(kGeneral)}, {pick(kGeneral)}); break;
      case 5:
        made = &builder_.emit(kMix, {function_.new_tuple(kGeneral, width)}, {source_tuple(1 + below(2))});
        made->result().early_clobber = below(2);
        builder_.guard(*made, pick(kPredicate), {source_tuple(width)});
        break;
      case 6:
        made =
            &builder_.emit(kMix, {fresh(any_file()), fresh(kGeneral)}, {pick(any_file()), pick(any_file())});
        made->result(below(2)).early_clobber = true;
        break;
      default: made = &builder_.emit(kAdd, {fresh(kGeneral)}, {pick(kGeneral), pick(kGeneral)}, random_());
    }
    for (const Operand& result : made->results()) show(result.values());
  }

  void sequence(unsigned depth) {
    for (unsigned count = 1 + below(12); count > 0; --count) {
      unsigned choice = depth ? below(10) : 2;
      choice == 0 ? diamond(depth - 1) : choice == 1 ? loop(depth - 1) : instruction();
    }
  }

  Block* new_join() {
    Block* join = function_.new_block();
    for (unsigned i = below(2) ? below(4) : below(24); i > 0; --i)
      join->parameters.push_back(function_.new_value(any_file()));
    return join;
  }

  void jump(Block* target) {
    std::vector<Value> arguments;
    for (Value parameter : target->parameters) arguments.push_back(pick(parameter.file()));
    builder_.jump(target, arguments);
  }

  std::array<Block*, 2> branch() {
    std::array sides{function_.new_block(), function_.new_block()};
    sides[0]->cold = below(4) == 0;
    builder_.emit(kBranch, {}, {pick(kPredicate)});
    builder_.end_block({sides[0], sides[1]});
    return sides;
  }

  void diamond(unsigned depth) {
    Block* join = new_join();
    auto outer = visible_;
    for (Block* side : branch()) {
      builder_.start(side);
      sequence(depth);
      bool escapes = !join->predecessors.empty() && !escapes_.empty() && below(3) == 0;
      jump(escapes ? escapes_[below(escapes_.size())] : join);
      visible_ = outer;
    }
    builder_.start(join);
    show(join->parameters);
  }

  void loop(unsigned depth) {
    Block* header = new_join();
    Block* exit = new_join();
    jump(header);
    builder_.start(header);
    show(header->parameters);
    auto outer = visible_;
    escapes_.insert(escapes_.end(), {header, exit});
    sequence(depth);
    escapes_.resize(escapes_.size() - 2);
    std::array sides = branch();
    for (int i : {0, 1}) {
      builder_.start(sides[i]);
      jump(i ? exit : header);
    }
    visible_ = outer;
    builder_.start(exit);
    show(exit->parameters);
  }

  Function& function_;
  Builder builder_;
  std::mt19937 random_;
  std::array<std::vector<Value>, 2> visible_;
  std::vector<Block*> escapes_;
};

TEST(Backend, RandomProgramsKeepTheirMeaning) {
  uint32_t spills = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Function function(kToy);
    RandomProgram program(function, seed);
    std::vector<uint64_t> expected = Machine(false).run(function);
    PerFile limits{3 + seed % 2, seed % 4 ? 11 + seed % 13 : 255};
    if (seed % 5) remove_dead_code(function);
    schedule(function, limits);
    if (seed % 2) hide_latency(function, limits);
    Allocation allocation = allocate_registers(function, limits, true);
    ASSERT_EQ(allocation.exhausted, kNoFile);
    lay_out_blocks(function);
    ASSERT_EQ(Machine(true).run(function), expected);
    spills += allocation.spills;
  }
  EXPECT_GT(spills, 1000U);
}

// A loop that `body` fills, carrying `count` values that start at zero and are output afterwards.
template <class Body>
Block* build_loop(Builder& builder, unsigned count, const Body& body) {
  Function& function = builder.function;
  std::array blocks{function.new_block(), function.new_block(), function.new_block()};
  auto [header, latch, exit] = blocks;
  for (unsigned i = 0; i < count; ++i) header->parameters.push_back(function.new_value(kGeneral));
  builder.jump(header, std::vector(count, builder.define(kConstant, kGeneral, {})));
  builder.start(header);
  std::vector<Value> carried = header->parameters;
  body(carried);
  builder.emit(kBranch, {}, {});
  builder.end_block({latch, exit});
  builder.start(latch);
  builder.jump(header, carried);
  builder.start(exit);
  for (Value value : carried) builder.emit(kOutput, {}, {value});
  return header;
}

void finish(Builder& builder) {
  builder.emit(kExit, {}, {});
  builder.end_block({});
}

size_t copies_in_loop(const Function& function, const Block& header) {
  size_t count = 0;
  for (uint32_t i = header.index; i < header.loop_end; ++i) {
    for (const Instruction* instruction : function.blocks[i]->instructions)
      count += instruction->opcode <= kSwap;
  }
  return count;
}

TEST(Backend, PinnedAccumulatorsStayInPlaceWhileOthersSpill) {
  Function function(kToy);
  Builder builder(function);
  std::vector<Value> outsiders(60);
  for (Value& value : outsiders) value = builder.define(kMix, kGeneral, {});
  Block* header = build_loop(builder, 128, [&](std::vector<Value>& carried) {
    for (int step = 0; step < 2; ++step) {
      for (Value value : carried) function.pin(value);
      Operand fragment = builder.emit(kLoad, {function.new_tuple(kGeneral, 4)}, {}).result();
      Operand half = function.tuple(fragment.values().subspan(2));
      Instruction& multiply =
          builder.emit(kMix, {function.new_tuple(kGeneral, 128)}, {function.tuple(carried), half});
      multiply.source(0).tied = 0;
      carried.assign(multiply.result().values().begin(), multiply.result().values().end());
    }
    for (Value value : carried) function.pin(value);
  });
  for (Value value : outsiders) builder.emit(kOutput, {}, {value});
  finish(builder);
  Allocation allocation = allocate_registers(function, {4, 168}, true);
  ASSERT_EQ(allocation.exhausted, kNoFile);
  EXPECT_GT(allocation.spills, 0U);
  EXPECT_EQ(copies_in_loop(function, *header), 0U);
}

TEST(Backend, RunningSumsKeepTheirRegistersInAFullFile) {
  Function function(kToy);
  Builder builder(function);
  Block* header = build_loop(builder, 14, [&](std::vector<Value>& carried) {
    for (int step = 0; step < 3; ++step) {
      for (Value& sum : carried)
        sum = builder.define(kAdd, kGeneral, {sum, builder.define(kLoad, kGeneral, {})});
    }
  });
  finish(builder);
  EXPECT_EQ(allocate_registers(function, {4, 16}, true).spills, 0U);
  EXPECT_EQ(copies_in_loop(function, *header), 0U);
  for (const Instruction* instruction : header->instructions) {
    if (instruction->opcode == kAdd) {
      EXPECT_EQ(instruction->result().reg, instruction->source(0).reg);
    }
  }
}

TEST(Backend, LatencySchedulingHoistsLoadsUpToTheLimit) {
  Function function(kToy);
  Builder builder(function);
  Value sum = builder.define(kConstant, kGeneral, {});
  for (int i = 0; i < 40; ++i)
    sum = builder.define(kAdd, kGeneral, {sum, builder.define(kLoad, kGeneral, {})});
  builder.emit(kOutput, {}, {sum});
  finish(builder);
  hide_latency(function, {4, 17});
  EXPECT_GE(register_demand(function)[kGeneral], 12U);
  EXPECT_LE(register_demand(function)[kGeneral], 16U);
}

TEST(Backend, PressureSchedulingSinksLoadsToTheirUses) {
  Function function(kToy);
  Builder builder(function);
  std::vector<Value> loaded(40);
  for (Value& value : loaded) value = builder.define(kLoad, kGeneral, {});
  for (Value value : loaded) builder.emit(kOutput, {}, {value});
  finish(builder);
  schedule(function, {4, 8});
  EXPECT_EQ(allocate_registers(function, {4, 8}, true).spills, 0U);
}

TEST(Backend, CheckerFindsAnOverwrittenValue) {
  Function function(kToy);
  Builder builder(function);
  Value first = builder.define(kMix, kGeneral, {});
  builder.emit(kOutput, {}, {first, builder.define(kMix, kGeneral, {})});
  finish(builder);
  // Every operand is still in register 0.
  EXPECT_THROW(check_allocation(function, {4, 8}), CompileError);
}

}  // namespace
}  // namespace tessera::backend
