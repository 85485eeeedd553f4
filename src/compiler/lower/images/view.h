// Reads an image's descriptor, and finds texels in it.
#pragma once

#include <array>
#include <cstddef>

#include "compiler/lower/images/texels.h"

namespace tessera::images {

// A field of the descriptor that an operand names.
Value read_descriptor(ir::Builder& b, Value descriptor, Scalar type, size_t offset);

struct Level {
  std::array<Value, 3> extent;
  Value offset;  // in a layer
};

// Where a texel lies, whatever its size: at start + index × size.
struct TexelPlace {
  Value start, index, enable;
};

// The image that is an instruction's first operand.
class View {
 public:
  View(ir::Builder& builder, const ir::Instr* instr);

  // How many coordinates there are within a layer, or a cube's face.
  unsigned axes() const;
  bool is_cube() const { return instr_->dimensionality() == ir::Dimensionality::cube; }
  bool has_layers() const { return instr_->arrayed() || is_cube(); }

  Value levels() const { return field(offsetof(ImageDescriptor, levels)); }
  Value layers() const { return field(offsetof(ImageDescriptor, layers)); }
  Value extent(unsigned axis, Value level) const;
  Level level(Value index) const;
  const Format& format() const { return format_; }

  // `layer` may be null.
  TexelPlace place(const Level& level, ir::ValueSpan coordinates, Value layer, Value enable) const;
  ir::Address address(const TexelPlace& place, const Format& format) const;

  // What the shader sees of a texel's channels: one component, or all four.
  Value swizzled(const Values& channels, unsigned component) const;
  Values swizzled(const Values& channels) const;

 private:
  Value field(size_t offset) const { return read_descriptor(b_, descriptor_, Scalar::i32, offset); }

  ir::Builder& b_;
  const ir::Instr* instr_;
  Value descriptor_;
  // Read at the start, so that every branch on the format shares them.
  Value base_, limit_, swizzle_;
  Format format_;
};

}  // namespace tessera::images
