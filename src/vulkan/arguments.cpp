#include "vulkan/arguments.h"

#include <cstring>

#include "util/text.h"
#include "vulkan/boundary.h"

namespace tessera::vulkan {
namespace {

bool is_table(ArgumentKind kind) {
  return kind == ArgumentKind::buffer_table || kind == ArgumentKind::image_table ||
         kind == ArgumentKind::sampler_table;
}

bool is_sampler(ArgumentKind kind) {
  return kind == ArgumentKind::sampler || kind == ArgumentKind::sampler_table;
}

bool provides(const Binding& binding, ArgumentKind kind) {
  if (kind == ArgumentKind::buffer) return binding.holds_buffers() || binding.is_inline();
  if (kind == ArgumentKind::buffer_table) return binding.holds_buffers();
  return is_sampler(kind) ? binding.holds_samplers() : binding.holds_images();
}

BufferDescriptor as_buffer(const DescriptorTable& table) {
  return {table.address, table.count * table.stride};
}

template <class T>
void store(std::byte* to, const T& value) {
  std::memcpy(to, &value, sizeof(value));
}

}  // namespace

ArgumentPlan::ArgumentPlan(const device::Program& program, const PipelineLayout& layout,
                           BufferDescriptor reports)
    : constant_address_(program.constant_address()), reports_(reports) {
  for (const Argument& argument : program.kernel().arguments) {
    switch (argument.kind) {
      case ArgumentKind::group_count:
        steps_.push_back({Source::group_count, argument.offset, argument.size});
        break;
      case ArgumentKind::group_base:
        steps_.push_back({Source::group_base, argument.offset, argument.size});
        break;
      case ArgumentKind::constant_data:
        steps_.push_back({Source::constant_data, argument.offset, argument.size});
        break;
      case ArgumentKind::push_constants:
        if (argument.index >= kMaxPushConstantsSize) break;
        steps_.push_back({Source::push_constants, argument.offset,
                          std::min(argument.size, kMaxPushConstantsSize - argument.index), argument.index});
        break;
      case ArgumentKind::report_buffer:
        steps_.push_back(
            {Source::report_buffer, argument.offset, std::min<uint32_t>(argument.size, sizeof(reports))});
        break;
      default:
        if (const Binding* binding = layout.binding(argument.set, argument.binding))
          plan_descriptor(argument, *binding);
    }
  }
}

void ArgumentPlan::plan_descriptor(const Argument& argument, const Binding& binding) {
  if (binding.count == 0) return;
  if (!provides(binding, argument.kind)) {
    throw Error(VK_ERROR_UNKNOWN, concat("the shader and the layout disagree on the type of set ",
                                         argument.set, ", binding ", argument.binding));
  }
  const uint32_t index = is_table(argument.kind) ? 0 : argument.index;
  if (index >= (binding.is_inline() ? 1 : binding.count)) return;
  const Source source = is_table(argument.kind) ? Source::table
                        : binding.is_inline()   ? Source::inline_block
                                                : Source::descriptor;
  const uint32_t size = is_sampler(argument.kind) ? sizeof(SamplerDescriptor)
                        : binding.holds_images()  ? sizeof(ImageDescriptor)
                                                  : sizeof(BufferDescriptor);
  steps_.push_back({.source = source,
                    .to = argument.offset,
                    .size = std::min(size, argument.size),
                    .from = binding.offset + index * binding.stride +
                            (is_sampler(argument.kind) ? binding.sampler_offset() : 0),
                    .set = argument.set,
                    .count = binding.count,
                    .stride = binding.stride,
                    .late = (binding.flags & VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT) != 0,
                    .dynamic = binding.is_dynamic(),
                    .first_dynamic = binding.first_dynamic + index});
}

void ArgumentPlan::add_dynamic_offsets(const Step& step, const BoundSet& set, std::byte* descriptors,
                                       uint32_t count) {
  for (uint32_t i = 0; i < count && step.first_dynamic + i < set.dynamic_offsets.size(); ++i) {
    std::byte* field = descriptors + i * sizeof(BufferDescriptor) + offsetof(BufferDescriptor, address);
    uint64_t address;
    std::memcpy(&address, field, sizeof(address));
    store(field, address + set.dynamic_offsets[step.first_dynamic + i]);
  }
}

DescriptorTable ArgumentPlan::make_table(const Step& step, const BoundSet& set, HostHeap& uploads) {
  // A variable count shows in the set's size. `from` may lie inside an element, at its sampler.
  const size_t bytes = std::min(set.block.size - step.from, size_t{step.count} * step.stride);
  const auto count = static_cast<uint32_t>((bytes + step.stride - 1) / step.stride);
  if (set.block.address != 0 && !step.dynamic) return {set.block.address + step.from, count, step.stride};
  const HostBlock copy = uploads.allocate(bytes);
  std::memcpy(copy.host, set.block.host + step.from, bytes);
  if (step.dynamic) add_dynamic_offsets(step, set, copy.host, count);
  return {copy.address, count, step.stride};
}

void ArgumentPlan::write(const BoundState& state, std::span<std::byte> data, size_t start, HostHeap& uploads,
                         std::vector<LateArgument>& late) const {
  for (const Step& step : steps_) {
    std::byte* to = &data[start + step.to];
    const BoundSet& set = state.sets[step.set];
    switch (step.source) {
      case Source::group_count: store(to, state.group_count); break;
      case Source::group_base: store(to, state.group_base); break;
      case Source::constant_data: store(to, constant_address_); break;
      case Source::report_buffer: std::memcpy(to, &reports_, step.size); break;
      case Source::push_constants: std::memcpy(to, &state.push_constants[step.from], step.size); break;
      case Source::descriptor:
        if (step.from + step.size > set.block.size) break;
        std::memcpy(to, set.block.host + step.from, step.size);
        if (step.dynamic) add_dynamic_offsets(step, set, to, 1);
        if (step.late) late.push_back({start + step.to, set.block.host + step.from, step.size});
        break;
      case Source::inline_block:
        if (step.from < set.block.size) store(to, as_buffer(make_table(step, set, uploads)));
        break;
      case Source::table:
        if (step.from < set.block.size) store(to, make_table(step, set, uploads));
        break;
    }
  }
}

}  // namespace tessera::vulkan
