// Turns a function's blocks into nested regions, following its merge instructions.
//
// While a construct is open, the blocks that end it are exits: a branch to one is a jump. Any other block is
// emitted in place at the one branch that reaches it. A phi is a local variable that its predecessors write.
#include <algorithm>
#include <utility>

#include "compiler/spirv/reader.h"
#include "util/text.h"

namespace tessera::spirv {
namespace {

struct Exit {
  Op jump = Op::break_;
  ir::Instr* construct = nullptr;
  bool taken = false;
};

struct PhiCopy {
  Instruction phi;
  Id value;
};

struct Block {
  Instruction label;
  Instruction merge;
  Instruction terminator;
  std::vector<Block*> successors;
  std::vector<PhiCopy> copies;
  // Counting only reachable blocks.
  uint32_t predecessors = 0;
  uint32_t postorder = 0;
  bool is_emitted = false;
  Exit* exit = nullptr;
  // While this is a case that has yet to be emitted: the invocations that run it, and the way here from the
  // case that is being emitted.
  Value case_condition = nullptr;
  struct Fallthrough* fallthrough = nullptr;
};

struct Fallthrough {
  ir::Instr* construct = nullptr;
  Block* target = nullptr;
};

// Makes a block an exit for as long as this lives.
class OpenExit : public Exit {
 public:
  OpenExit(Block& block, Op op, ir::Instr* target)
      : Exit{op, target}, block_(block), outer_(std::exchange(block.exit, this)) {}
  OpenExit(const OpenExit&) = delete;
  OpenExit& operator=(const OpenExit&) = delete;
  ~OpenExit() { block_.exit = outer_; }

 private:
  Block& block_;
  Exit* outer_;
};

bool is_terminator(uint32_t opcode) {
  return (opcode >= spv::OpBranch && opcode <= spv::OpUnreachable) || opcode == spv::OpTerminateInvocation;
}

ir::Unroll unroll_of(uint32_t control) {
  if ((control & spv::LoopControlDontUnrollMask) != 0) return ir::Unroll::never;
  return (control & spv::LoopControlUnrollMask) != 0 ? ir::Unroll::always : ir::Unroll::automatic;
}

class Structurer {
 public:
  explicit Structurer(Reader& reader) : r_(reader), b_(reader.b) {}

  void run(const Instruction& first_label) {
    find_blocks(first_label);
    Block& entry = block(first_label.result, first_label);
    order_blocks(entry);
    emit_from(&entry);
  }

 private:
  Block& block(Id id, const Instruction& user) {
    const auto found = blocks_.find(id);
    if (found == blocks_.end()) user.fail(concat('%', id, " is not a block of this function"));
    return found->second;
  }

  void find_blocks(Instruction in) {
    std::vector<Instruction> phis;
    Block* current = nullptr;
    for (; in.opcode != spv::OpFunctionEnd; in = r_.module.after(in)) {
      r_.spend(1);
      if (in.opcode == spv::OpLabel) {
        in.require(current == nullptr, "the block before it does not end");
        current = &blocks_[in.result];
        current->label = in;
      } else if (current == nullptr) {
        in.require(r_.module.is_annotation(in), "it stands outside a block");
      } else if (in.opcode == spv::OpLoopMerge || in.opcode == spv::OpSelectionMerge) {
        current->merge = in;
      } else if (in.opcode == spv::OpPhi) {
        phis.push_back(in);
      } else if (is_terminator(in.opcode)) {
        std::exchange(current, nullptr)->terminator = in;
      }
    }
    in.require(!r_.module.is_past_end(in), "the module ends before it");
    in.require(current == nullptr, "the function's last block does not end");
    for (const Instruction& phi : phis) {
      r_.spend(phi.size());
      for (uint32_t i = 0; i < phi.size(); i += 2) block(phi[i + 1], phi).copies.push_back({phi, phi[i]});
    }
  }

  // A case is a literal of the selector's width, then a label.
  uint32_t words_per_case(const Instruction& in) const {
    return r_.type(r_.module.definition(in[0], in).type).size == 8 ? 3 : 2;
  }

  void find_successors(Block& from) {
    const Instruction& in = r_.in = from.terminator;
    auto add = [&](uint32_t index) { from.successors.push_back(&block(in[index], in)); };
    if (in.opcode == spv::OpBranch) add(0);
    if (in.opcode == spv::OpBranchConditional) {
      add(1);
      if (in[2] != in[1]) add(2);
    }
    if (in.opcode == spv::OpSwitch) {
      const uint32_t step = words_per_case(in);
      in.require(in.size() >= 2 && (in.size() - 2) % step == 0, "a case is incomplete");
      for (uint32_t i = 1; i < in.size(); i += step) add(i);
    }
  }

  void order_blocks(Block& entry) {
    std::vector<std::pair<Block*, size_t>> stack;
    uint32_t finished = 0;
    auto reach = [&](Block* target) {
      if (target->predecessors++ != 0) return;
      find_successors(*target);
      stack.emplace_back(target, 0);
    };
    reach(&entry);
    while (!stack.empty()) {
      auto& [current, next] = stack.back();
      if (next < current->successors.size()) {
        reach(current->successors[next++]);
      } else {
        current->postorder = finished++;
        stack.pop_back();
      }
    }
  }

  // Emits blocks until a jump has ended the region.
  void emit_from(Block* current) {
    while (current != nullptr) {
      if (current->exit != nullptr) {
        current->exit->taken = true;
        b_.emit({current->exit->jump}, {}, {})->set_target(current->exit->construct);
        return;
      }
      if (current->fallthrough != nullptr) return fall_into(*current);
      current->label.require(!std::exchange(current->is_emitted, true),
                             "control flow reaches this block in a way that is not structured");
      current = current->merge.opcode == spv::OpLoopMerge ? emit_loop(*current) : emit_block(*current);
    }
  }

  // Any jump will do, and the nearest disturbs the least.
  Block* unreachable() {
    ir::Instr* construct = b_.cursor.region->owner;
    Values results;
    for (Value result : construct->results()) results.push_back(b_.undef(result->type));
    b_.break_(construct, results);
    return nullptr;
  }

  // These return the block that comes next in the region, or null if they have ended it.
  Block* emit_loop(Block& header) {
    Block& merge = block(header.merge[0], header.merge);
    Block& latch = block(header.merge[1], header.merge);
    r_.start(header.merge);
    ir::Instr* loop = b_.loop({}, unroll_of(header.merge[2]));
    const OpenExit leave(merge, Op::break_, loop);
    const OpenExit repeat(header, Op::continue_, loop);
    r_.in_region(loop->region(), [&] {
      // With one way to the latch, there is nothing to reconverge there.
      if (&latch == &header || latch.predecessors <= 1) return emit_from(emit_block(header));
      emit_from(emit_scope(latch, [&] { emit_from(emit_block(header)); }));
    });
    return leave.taken ? &merge : unreachable();
  }

  Block* emit_scope(Block& end, FunctionRef<void()> body) {
    ir::Instr* scope = b_.scope();
    const OpenExit leave(end, Op::break_, scope);
    r_.in_region(scope->region(), body);
    return leave.taken ? &end : unreachable();
  }

  Block* emit_block(Block& current) {
    for (Instruction in = r_.module.after(current.label); in.position != current.terminator.position;
         in = r_.module.after(in)) {
      r_.start(in);
      emit_instruction();
    }
    // A phi is read only on entering its block, so it may be written before the branch has chosen.
    for (const PhiCopy& copy : current.copies) {
      r_.start(copy.phi);
      store(r_, phi_variable(), r_.object(copy.value));
    }
    r_.start(current.terminator);
    switch (r_.in.opcode) {
      case spv::OpBranch: return current.successors[0];
      case spv::OpBranchConditional: return emit_conditional(current);
      case spv::OpSwitch: return emit_switch(current);
      case spv::OpUnreachable: return unreachable();
      case spv::OpReturn:
      case spv::OpReturnValue: return emit_return();
      default: r_.in.fail("a compute shader cannot use it");
    }
  }

  Block* emit_return() {
    const Type& type = *function_type(r_, r_.instance().declaration.result).element;
    r_.require((r_.in.opcode == spv::OpReturn) == (type.kind == Kind::void_), "the function's type differs");
    b_.break_(r_.function(), type.kind == Kind::void_ ? Leaves() : r_.flat(0, type));
    return nullptr;
  }

  Block* emit_conditional(Block& current) {
    Value condition = r_.scalar(0, Class::boolean);
    Block* const arms[] = {current.successors.front(), current.successors.back()};
    const bool is_selection = current.merge.opcode == spv::OpSelectionMerge;
    Block* merge = is_selection ? &block(current.merge[0], current.merge) : nullptr;
    if (arms[0] == arms[1])
      return merge != nullptr ? emit_scope(*merge, [&] { emit_from(arms[0]); }) : arms[0];
    // Without a merge, one arm leaves, and the other goes on after the `if`.
    if (merge == nullptr)
      merge = arms[0]->exit != nullptr || arms[0]->fallthrough != nullptr ? arms[1] : arms[0];
    ir::Instr* branch = b_.if_(condition);
    const OpenExit leave(*merge, Op::break_, branch);
    for (unsigned i = 0; i < 2; ++i) r_.in_region(branch->region(i), [&] { emit_from(arms[i]); });
    return leave.taken ? merge : unreachable();
  }

  // A switch is a scope with a run of `if`s, so its nesting does not grow with its cases. A case leaves the
  // scope, unless it falls through: then it leaves its `if`, and its condition joins that of the next.
  Block* emit_switch(Block& header) {
    r_.require(header.merge.opcode == spv::OpSelectionMerge, "it has no OpSelectionMerge");
    return emit_scope(block(header.merge[0], header.merge), [&] {
      Fallthrough fallthrough;
      const std::vector<Block*> cases = find_cases(header, fallthrough);
      for (Block* current : cases) {
        Value condition = std::exchange(current->case_condition, nullptr);
        current->fallthrough = nullptr;
        if (current == cases.back()) return emit_from(current);
        fallthrough = {b_.if_(condition)};
        r_.in_region(fallthrough.construct->region(0), [&] { emit_from(current); });
        r_.in_region(fallthrough.construct->region(1), [&] { unreachable(); });
        if (Block* next = fallthrough.target) next->case_condition = b_.ior(next->case_condition, condition);
      }
    });
  }

  // The distinct targets, each before any that it falls into.
  std::vector<Block*> find_cases(Block& header, Fallthrough& fallthrough) {
    const Instruction& in = header.terminator;
    Value selector = r_.scalar(0, Class::integer);
    std::vector<Block*> cases;
    auto add = [&](Block* target, Value condition) {
      if (target->case_condition == nullptr) {
        cases.push_back(target);
        target->case_condition = b_.boolean(false);
        target->fallthrough = &fallthrough;
      }
      in.require(target->fallthrough == &fallthrough, "a case belongs to another switch");
      target->case_condition = b_.ior(target->case_condition, condition);
    };
    const uint32_t step = words_per_case(in);
    Value any_case = b_.boolean(false);
    for (uint32_t i = 1; i < header.successors.size(); ++i) {
      const uint32_t first = 2 + (i - 1) * step;
      Value matches = b_.ieq(selector, in[first] | (step == 3 ? uint64_t{in[first + 1]} << 32 : 0));
      add(header.successors[i], matches);
      any_case = b_.ior(any_case, matches);
    }
    add(header.successors[0], b_.inot(any_case));
    std::ranges::sort(cases, [](const Block* x, const Block* y) { return x->postorder > y->postorder; });
    return cases;
  }

  void fall_into(Block& next) {
    Fallthrough& fallthrough = *next.fallthrough;
    next.label.require(fallthrough.target == nullptr || fallthrough.target == &next,
                       "a case falls through to this and to another");
    fallthrough.target = &next;
    b_.break_(fallthrough.construct);
  }

  const Pointer& phi_variable() {
    const auto [found, is_new] = phis_.try_emplace(r_.in.result);
    if (is_new) found->second = add_temporary(r_, r_.result_type());
    return found->second;
  }

  void emit_instruction() {
    Reader& r = r_;
    if (read_memory(r) || read_arithmetic(r) || read_composite(r)) return;
    switch (r.in.opcode) {
      case spv::OpPhi: return r.define(load(r, r.result_type(), phi_variable()));
      case spv::OpFunctionCall: return read_call(r);
      case spv::OpExtInst:
      case spv::OpExtInstWithForwardRefsKHR: return read_extended(r);
      case spv::OpLine:
      case spv::OpNoLine: return r.set_line(r.in);
      case spv::OpLoopMerge:
      case spv::OpSelectionMerge:
      case spv::OpAssumeTrueKHR:
      case spv::OpNop: return;
      default:
        r.require(read_atomic(r) || read_subgroup(r) || read_cooperative(r) || read_image(r),
                  "this instruction is not supported");
    }
  }

  Reader& r_;
  ir::Builder& b_;
  std::unordered_map<Id, Block> blocks_;
  std::unordered_map<Id, Pointer> phis_;
};

}  // namespace

void read_body(Reader& r, const Instruction& first_label) { Structurer(r).run(first_label); }

}  // namespace tessera::spirv
