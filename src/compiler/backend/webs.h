// Coalesces values into webs that share a register, and webs into chains that lie side by side.
#pragma once

#include <vector>

#include "compiler/backend/allocation.h"
#include "util/union_find.h"

namespace tessera::backend {

class Webs {
 public:
  static constexpr uint32_t kNone = 0;

  // Program points [start, end), in a list that ascends. Each instruction has two: it reads, then writes.
  struct Segment {
    uint32_t start;
    uint32_t end;
    uint32_t next;
  };

  struct Web {
    uint32_t segments = kNone;
    uint32_t below = kNone;  // The webs of the neighbouring registers.
    uint32_t above = kNone;
    uint16_t fixed = kNoRegister;
    uint8_t alignment = 1;  // Its register, modulo this, must be `phase`.
    uint8_t phase = 0;
    uint8_t weight = 0;  // Of the hottest block that mentions it.
    File file = 0;
    bool pinned = false;
    bool carried = false;  // Holds a block parameter.
  };

  // A source tuple has webs of its own, which hold its values where they could be merged.
  struct Tuple {
    Operand* operand;
    uint32_t first_web;
    uint32_t point;
  };

  Webs(Function& function, const Liveness& liveness);

  // A value's index names its web too.
  uint32_t find(uint32_t web) { return sets_.find(web); }

  std::vector<Web> webs;  // Only those that `find` returns are meaningful.
  std::vector<Segment> segments{1};
  std::vector<Tuple> tuples;
  uint32_t point_count = 0;

 private:
  // In order of priority within a block.
  enum class Reason : uint8_t { tied, argument, tuple, copy, commutable };
  struct Affinity {
    uint8_t weight;
    Reason reason;
    uint32_t subject;  // A web; or an index into `tuples` or `commutable_`.
    uint32_t other;
  };

  void scan(const Block& block, uint32_t end, ValueSet& live);
  void scan_results(const Instruction& instruction, uint32_t point, ValueSet& live);
  void note_affinities(Instruction& instruction, uint32_t point);
  void add_affinity(Reason reason, Value a, Value b);
  Web& mention(Value value);
  void open(Value value, uint32_t end, ValueSet& live);
  void close(Value value, uint32_t start, ValueSet& live);
  void link(uint32_t web, uint32_t below, unsigned position, unsigned alignment);

  void coalesce(const Affinity& affinity);
  void coalesce_tuple(const Tuple& tuple);
  void coalesce_commutable(const Instruction& instruction);
  bool merge(uint32_t a, uint32_t b);
  bool compatible(const Web& a, const Web& b) const;
  bool overlap(uint32_t a, uint32_t b) const;
  uint32_t splice(uint32_t a, uint32_t b);
  void absorb(uint32_t kept, uint32_t absorbed);

  Function& function_;
  UnionFind sets_;
  std::vector<Affinity> affinities_;
  std::vector<const Instruction*> commutable_;
  uint32_t block_start_ = 0;
  uint8_t weight_ = 0;
};

}  // namespace tessera::backend
