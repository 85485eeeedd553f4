// Wide loads from addresses that are not aligned.
//
// A load takes a turn of the first-level cache for each line that its lanes touch, however little it reads
// there, and the tensor cores read shared memory through the same port. So few wide loads pay, even at the
// price of shifting their bytes into place.
#pragma once

#include "compiler/ir/builder.h"

namespace tessera::sm90 {

// Loads the aligned chunks around some bytes of unchecked global memory. Only chunks that hold one of the
// bytes are touched.
class UnalignedLoad {
 public:
  // `bytes` is at most `most_bytes`; the address is a multiple of `align`.
  UnalignedLoad(ir::Builder& b, const ir::Address& address, ir::Value bytes, uint32_t most_bytes,
                uint32_t align, ir::Access access);

  // Emits the shifts, which wait for the loads. Bytes past those asked for are unspecified.
  ir::Values words(ir::Builder& b) const;

 private:
  ir::Values chunks_;
  ir::Value skipped_;
  uint32_t word_count_, align_;
};

// Replaces narrow loads of neighbouring bytes, as a block's decoder makes, with wide ones.
bool widen_loads(ir::Shader& shader);

}  // namespace tessera::sm90
