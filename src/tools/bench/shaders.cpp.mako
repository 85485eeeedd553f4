<%!
from array import array
from pathlib import Path
%>\
#include "tools/bench/shaders.h"

#include <stdexcept>

#include "util/text.h"

namespace tessera::bench {

std::span<const uint32_t> shader(std::string_view name) {
% for shader_name in names.split(","):
  if (name == "${shader_name}") {
    static constexpr uint32_t kWords[] = {
        ${", ".join(map(hex, array("I", Path(directory, shader_name + ".spv").read_bytes())))}};
    return kWords;
  }
% endfor
  throw std::logic_error(concat("no shader is called ", name));
}

}  // namespace tessera::bench
