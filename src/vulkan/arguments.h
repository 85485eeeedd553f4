// Builds a kernel's argument block from what a command buffer has bound.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tessera/kernel.h"
#include "vulkan/host_heap.h"
#include "vulkan/layouts.h"
#include "vulkan/physical_device.h"

namespace tessera::vulkan {

struct BoundSet {
  HostBlock block;  // pushed descriptors have no device address
  std::vector<uint32_t> dynamic_offsets;
};

struct BoundState {
  std::array<BoundSet, kMaxDescriptorSets> sets;
  std::array<std::byte, kMaxPushConstantsSize> push_constants{};
  std::array<uint32_t, 3> group_count{}, group_base{};
};

// A descriptor that may be updated after it was bound, and so is read again at each submission.
struct LateArgument {
  size_t offset;  // in CommandList::data
  const std::byte* source;
  uint32_t size;
};

// A kernel's arguments, matched with a pipeline layout once so that a dispatch only copies. A descriptor that
// the layout or the bound set lacks is left null.
class ArgumentPlan {
 public:
  ArgumentPlan(const device::Program& program, const PipelineLayout& layout, BufferDescriptor reports);

  // Fills the zeroed block at data[start]. Tables that no set holds as they are go to `uploads`.
  void write(const BoundState& state, std::span<std::byte> data, size_t start, HostHeap& uploads,
             std::vector<LateArgument>& late) const;

 private:
  enum class Source : uint8_t {
    group_count,
    group_base,
    constant_data,
    report_buffer,
    push_constants,
    descriptor,
    inline_block,
    table
  };

  struct Step {
    Source source;
    uint32_t to;
    uint32_t size;
    uint32_t from = 0;  // in the set, or in the push constants
    uint32_t set = 0;
    uint32_t count = 0;
    uint32_t stride = 0;
    bool late = false;
    bool dynamic = false;
    uint32_t first_dynamic = 0;
  };

  void plan_descriptor(const Argument& argument, const Binding& binding);
  static void add_dynamic_offsets(const Step& step, const BoundSet& set, std::byte* descriptors,
                                  uint32_t count);
  static DescriptorTable make_table(const Step& step, const BoundSet& set, HostHeap& uploads);

  uint64_t constant_address_;
  BufferDescriptor reports_;
  std::vector<Step> steps_;
};

}  // namespace tessera::vulkan
