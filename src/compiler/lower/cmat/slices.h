// Lowers cooperative matrices to slices: each invocation's own elements, packed into 32-bit words.
//
// Everything here follows from the layouts alone. A target brings those, and is offered each instruction
// first, so that it can put its matrix units and its wide loads in place of the general code.
#pragma once

#include <deque>
#include <optional>
#include <utility>

#include "compiler/lower/cmat/layout.h"
#include "compiler/lower/cmat/tensor.h"

namespace tessera::cmat {

struct Slice {
  Scalar type = Scalar::none;
  uint32_t length = 0;
  // Elements of 32 bits are their own words. Narrower ones share an i32, the first lowest.
  ir::Values words;

  uint32_t packing() const { return 32 / ir::bit_size(type); }
  Scalar word_type() const { return packing() == 1 ? type : Scalar::i32; }
};

ir::Value element(ir::Builder& b, const Slice& slice, uint32_t index);
ir::Values elements(ir::Builder& b, const Slice& slice);
Slice pack(ir::Builder& b, ir::ValueSpan elements);
// A slice's words, one after another in memory. `shape` gives the type and the length.
Slice load_words(ir::Builder& b, const ir::Address& address, Slice shape, ir::Space space, uint32_t align);
void store_words(ir::Builder& b, const ir::Address& address, const Slice& slice, ir::Space space,
                 uint32_t align);

// A slice with the layout that gives it meaning.
struct Spread {
  Slice slice;
  Layout layout;
};

class Slicer {
 public:
  // Returns whether it has lowered the instruction, and defined its slice if it has one.
  using NativeLowering = FunctionRef<bool(Slicer&, ir::Instr*)>;

  Slicer(ir::Shader& shader, const LayoutRule& layouts) : b(shader), layouts_(layouts), slices_(shader) {}
  bool run(NativeLowering native);

  ir::Builder b;

  const Layout& layout(ir::Type type);
  Slice slice(ir::Value matrix);
  Spread spread(ir::Value matrix) { return {slice(matrix), layout(matrix->type)}; }
  void define(const ir::Instr* matrix, Slice slice) { slices_[matrix] = std::move(slice); }
  // Of a type, with undefined words.
  Slice empty_slice(ir::Type type);

  // Gives each invocation the elements that `to` names, counting from `origin` of the source.
  Slice rearrange(const Spread& source, const Layout& to, ir::Scope scope, Position origin = {});

 private:
  enum class Rolled : bool { no, yes };
  // Makes an element from its position and the inputs' elements there; it may return null for all.
  using ElementFunction = FunctionRef<ir::Value(Coordinates, ir::ValueSpan)>;

  void lower(ir::Instr* instr, NativeLowering native);
  void split_construct(ir::Instr* construct);
  void expand_operands(ir::Instr* instr);
  Slice lower_matrix_op(ir::Instr* instr);
  ir::Value extract(ir::Instr* instr);
  Slice insert(ir::Instr* instr);
  Slice apply_to_elements(ir::Instr* instr);
  Slice map(ir::Instr* instr);
  Slice for_each_element(ir::Type type, std::span<const Slice> inputs, Rolled rolled,
                         ElementFunction function);
  ir::Address scratch(ir::Space space, uint32_t bytes);

  // In slice_exchange.cpp.
  Slice shuffle_to(const Spread& source, const Layout& to, Position origin);
  Slice exchange_to(const Spread& source, const Layout& to, Position origin);
  Slice reduce(ir::Instr* instr);
  Slice reduce_squares(ir::Instr* instr);
  Slice multiply(ir::Instr* instr);

  // In slice_memory.cpp. A store has no slice.
  Slice access(ir::Instr* instr);
  Slice access_each_element(const Tensor& tensor, Rolled rolled);
  Slice access_variable(ir::Instr* instr);

  const LayoutRule& layouts_;
  std::deque<std::pair<ir::Type, Layout>> known_layouts_;
  ir::ValueMap<Slice> slices_;
  std::optional<uint32_t> shared_scratch_, local_scratch_;
};

// The most shared memory that the lowering itself takes, to pass elements between subgroups.
inline constexpr uint32_t kExchangeBytes = 16 << 10;

bool lower_to_slices(ir::Shader& shader, const LayoutRule& layouts, Slicer::NativeLowering native);

}  // namespace tessera::cmat
