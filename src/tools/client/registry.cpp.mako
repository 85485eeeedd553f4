<%!
from tools.client.registry import EXTENSIONS, Registry
%>\
<%
registry = Registry(vk_xml)
structs = registry.feature_structs()
%>\
#include "tools/client/registry.h"

namespace tessera::client {
namespace {

constexpr const char* kExtensions[] = {
% for extension in EXTENSIONS:
    "${extension}",
% endfor
};

% for struct in structs:
constexpr const char* kMembers${loop.index}[] = {
  % for member in struct.members:
    "${member}",
  % endfor
};
% endfor

constexpr FeatureStruct kStructs[] = {
% for struct in structs:
    {${struct.structure_type}, "${struct.extension}", kMembers${loop.index}},
% endfor
};

}  // namespace

std::span<const char* const> compute_extensions() { return kExtensions; }
std::span<const FeatureStruct> feature_structs() { return kStructs; }

}  // namespace tessera::client
