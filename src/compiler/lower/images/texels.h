// Loads, stores and conversions of texels, written once for formats known at compile time and at run time.
#pragma once

#include <array>

#include "compiler/ir/builder.h"
#include "tessera/image.h"

namespace tessera::images {

using ir::Value;
using ir::Values;

// A TexelFormat's words, as values. Where they are constants, what depends on them folds away.
struct Format {
  Value bytes, numeric, bits, first_bits;

  static Format of(ir::Builder& b, const TexelFormat& format);
  bool is_known() const { return bytes->is_constant(); }
};

// Null for SPIR-V's Unknown. Throws CompileError for a format that we lack.
const TexelFormat* spirv_format(uint32_t image_format);

// An if-else that emits only one arm where the condition is a constant.
Values choose(ir::Builder& b, Value condition, FunctionRef<Values()> then, FunctionRef<Values()> otherwise);

// Emits `body` for each of the commonest formats with channels of that type, as constants, and once for the
// rest.
Values specialize(ir::Builder& b, const Format& format, Scalar channel,
                  FunctionRef<Values(const Format&)> body);

// Byte `index` of a word.
Value byte_of(ir::Builder& b, Value word, unsigned index);

// Four channels, f32 or i32. One that the format lacks is unspecified, and a failed access gives zeros.
Values load_texel(ir::Builder& b, const Format& format, const ir::Address& address, Scalar channel,
                  ir::Access access);
void store_texel(ir::Builder& b, const Format& format, const ir::Address& address, const Values& channels,
                 ir::Access access);

}  // namespace tessera::images
