// What the checks share: sites, the code that records a fault, and words for operations and memory.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "compiler/ir/builder.h"
#include "compiler/lower/cmat/tensor.h"
#include "tessera/reports.h"

namespace tessera::checks {

// An i32 variable of the instrumentation.
struct Word {
  ir::Builder* b = nullptr;
  uint32_t variable = 0;

  ir::Value get() const;
  void set(ir::Operand value) const;
};

class Checker {
 public:
  Checker(ir::Shader& shader, ReportLayout& layout);

  ir::Builder b;
  // The instructions that were there at first. Checks add code around them, and remove none.
  ir::Values original;

  // These place the builder. What is emitted at the start stays in its order.
  void at_start();
  void before(ir::Instr* instr);
  void after(ir::Instr* instr);

  // The local index. In a callback, that of the scope's first invocation.
  ir::Value invocation() const { return invocation_; }
  ir::Address in_buffer(ir::Operand offset) { return b.unchecked(buffer_, offset); }
  // Leaves the builder where it is.
  Word add_word(ir::Space space, uint32_t initial);

  // Copies of an instruction share their sites.
  uint32_t site(const ir::Instr* instr, Fault fault, const std::string& problem);
  // `details` gives up to four i32s, and runs only where there is a fault.
  void report_if(ir::Value is_fault, uint32_t site, FunctionRef<ir::Values()> details);
  void report_if(ir::Value is_fault, const ir::Instr* instr, Fault fault, const std::string& problem,
                 ir::ValueSpan details = {});

  // Such as "shared variable 'tile'".
  std::string memory_name(const ir::Instr* access) const;

  // Shares the elements of a matrix load or store among its invocations.
  void for_each_element(const ir::Instr* access, FunctionRef<void(const cmat::TensorElement&)> visit);

 private:
  std::string place(const ir::Instr* instr) const;

  ReportLayout& layout_;
  std::map<std::tuple<Fault, std::string, std::string, std::string>, uint32_t> sites_;
  ir::Instr* first_;
  ir::Value buffer_;
  ir::Value invocation_;
};

// Whether a matrix's whole scope takes part.
inline bool is_joint_matrix_op(const ir::Instr* instr) {
  return instr->is(ir::Trait::cooperative) && instr->is(ir::Trait::convergent);
}
ir::Type matrix_type(const ir::Instr* instr);
// Whether it is an access to the report buffer.
bool is_report(const ir::Instr* access);
// Of one invocation's access, or of one element of a matrix.
uint32_t access_bytes(const ir::Instr* access);
ir::Value is_past_limit(ir::Builder& b, const ir::Address& address, uint32_t bytes);

// The checks, a file to each.
void check_bounds(Checker& checker, ir::Instr* access);
void check_alignment(Checker& checker, ir::Instr* access);
void check_convergence(Checker& checker);
void check_shared_accesses(Checker& checker);
void check_accumulators(Checker& checker);

}  // namespace tessera::checks
