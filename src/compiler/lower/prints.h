// debugPrintf, as entries in the report buffer's log.
#pragma once

#include "compiler/ir/builder.h"
#include "tessera/reports.h"

namespace tessera::lower {

// The log follows the sites, so this runs after the checks.
bool prints(ir::Shader& shader, ReportLayout* layout);

// The buffer's address.
inline ir::Value report_buffer(ir::Builder& b) {
  return b.descriptor_read(Scalar::i64, 0, ir::DescriptorKind::report_buffer, 0, 0, 0);
}

}  // namespace tessera::lower
