// The ways of getting descriptors to a shader.
#include "conformance/create.h"

namespace tessera::conformance {
namespace {

constexpr VkDescriptorType kStorage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
constexpr VkPipelineBindPoint kCompute = VK_PIPELINE_BIND_POINT_COMPUTE;
// No device's offsets need more.
constexpr uint32_t kAlignment = 256;

struct Input {
  VkDescriptorType type = kStorage;
  uint32_t count = 1;
  VkDescriptorBindingFlags flags = 0;
  VkDescriptorSetLayoutCreateFlags layout_flags = 0;
};

// Binding 0 is `results`, which gets a word from each of four invocations; binding 3 is the input under test.
class Rig {
 public:
  Rig(const Input& input, std::string_view declaration, std::string_view expression) : input_(input) {
    const VkDescriptorSetLayoutBinding bindings[] = {
        {3, input.type, input.count, VK_SHADER_STAGE_COMPUTE_BIT},
        {0, kStorage, 1, VK_SHADER_STAGE_COMPUTE_BIT}};
    const VkDescriptorBindingFlags flags[] = {input.flags, 0};
    const VkDescriptorSetLayoutBindingFlagsCreateInfo chain{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO, nullptr, 2, flags};
    set_layout = CREATE(DescriptorSetLayout, device_, .pNext = &chain, .flags = input.layout_flags,
                        .bindingCount = 2, .pBindings = bindings);
    VkDescriptorSetLayout handle = set_layout.get();
    layout = CREATE(PipelineLayout, device_, .setLayoutCount = 1, .pSetLayouts = &handle);
    const std::vector<uint32_t> spirv =
        to_spirv(concat("#extension GL_EXT_nonuniform_qualifier : enable\nlayout(local_size_x = 4) in; "
                        "BUFFER(0, uint, results);"
                        "layout(binding = 3) ",
                        declaration, "; void main() { results[ID] = ", expression, "; }"));
    const auto module = CREATE(ShaderModule, device_, .codeSize = spirv.size() * 4, .pCode = spirv.data());
    const VkComputePipelineCreateInfo info = pipeline_info(module.get(), layout.get());
    VkPipeline pipeline{};
    check(vkCreateComputePipelines(device_, {}, 1, &info, nullptr, &pipeline), "vkCreateComputePipelines");
    pipeline_ = {device_, pipeline};

    std::vector<uint32_t> words(8 * kAlignment / 4);
    for (size_t i = 0; i < words.size(); ++i) words[i] = 100 + i / (kAlignment / 4);
    source_.write(std::as_bytes(std::span(words)));
  }

  // With binding 0 written.
  VkDescriptorSet allocate(uint32_t variable_count = 0) {
    const VkDescriptorPoolSize sizes[] = {{kStorage, 1}, {input_.type, input_.count}};
    const VkDescriptorPoolInlineUniformBlockCreateInfo blocks{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_INLINE_UNIFORM_BLOCK_CREATE_INFO, nullptr, 1};
    pools_.push_back(CREATE(DescriptorPool, device_, .pNext = &blocks,
                            .flags = VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT, .maxSets = 1,
                            .poolSizeCount = 2, .pPoolSizes = sizes));
    const VkDescriptorSetVariableDescriptorCountAllocateInfo count{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_VARIABLE_DESCRIPTOR_COUNT_ALLOCATE_INFO, nullptr, 1,
        &variable_count};
    VkDescriptorSetLayout handle = set_layout.get();
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, &count,
                                           pools_.back().get(), 1, &handle};
    VkDescriptorSet set{};
    check(vkAllocateDescriptorSets(device_, &info, &set), "vkAllocateDescriptorSets");
    update(results_write(set));
    return set;
  }

  // A range whose every word is 100 + piece.
  VkDescriptorBufferInfo piece(uint32_t index) const {
    return {source_.handle(), uint64_t{index} * kAlignment, 16};
  }

  VkWriteDescriptorSet results_write(VkDescriptorSet set) const {
    return {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            nullptr,
            set,
            0,
            0,
            1,
            kStorage,
            nullptr,
            &results_descriptor_.buffer};
  }
  VkWriteDescriptorSet input_write(VkDescriptorSet set, const std::vector<VkDescriptorBufferInfo>& ranges,
                                   uint32_t first = 0) const {
    return {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            nullptr,
            set,
            3,
            first,
            static_cast<uint32_t>(ranges.size()),
            input_.type,
            nullptr,
            ranges.data()};
  }
  void update(const VkWriteDescriptorSet& write) const {
    vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);
  }

  void dispatch(VkCommandBuffer commands, VkDescriptorSet set,
                const std::vector<uint32_t>& offsets = {}) const {
    if (set)
      vkCmdBindDescriptorSets(commands, kCompute, layout.get(), 0, 1, &set, offsets.size(), offsets.data());
    vkCmdBindPipeline(commands, kCompute, pipeline_.get());
    vkCmdDispatch(commands, 1, 1, 1);
  }
  std::vector<uint32_t> results() const { return results_.read<uint32_t>(); }
  std::vector<uint32_t> run(VkDescriptorSet set, const std::vector<uint32_t>& offsets = {}) const {
    device().execute([&](VkCommandBuffer commands) { dispatch(commands, set, offsets); });
    return results();
  }

  Owned<VkDescriptorSetLayout, vkDestroyDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout, vkDestroyPipelineLayout> layout;

 private:
  VkDevice device_ = device().handle();
  Input input_;
  Buffer source_{device(), size_t{8} * kAlignment}, results_{device(), 16};
  Descriptor results_descriptor_ = results_.storage();
  Owned<VkPipeline, vkDestroyPipeline> pipeline_;
  std::vector<Owned<VkDescriptorPool, vkDestroyDescriptorPool>> pools_;
};

constexpr char kArray[] = "buffer Input { uint word; } inputs[2]";
constexpr char kByConstant[] = "ID < 2 ? inputs[0].word : inputs[1].word";
constexpr char kByVariable[] = "inputs[nonuniformEXT(ID / 2)].word";

CASES {
  for (const char* expression : {kByConstant, kByVariable}) {
    const char* suffix = expression == std::string_view(kByConstant) ? "constant_index" : "variable_index";
    add_case(concat("descriptor.dynamic_offsets.", suffix), [=] {
      Rig rig({VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 2}, kArray, expression);
      VkDescriptorSet set = rig.allocate();
      rig.update(rig.input_write(set, {rig.piece(1), rig.piece(2)}));
      expect_equal(rig.run(set, {4 * kAlignment, kAlignment}), {105, 105, 103, 103});
    });
    add_case(concat("descriptor.pushed.", suffix), [=] {
      device().require("VK_KHR_push_descriptor");
      const Rig rig({.count = 2, .layout_flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT}, kArray,
                    expression);
      device().execute([&](VkCommandBuffer c) {
        auto push = [&](const VkWriteDescriptorSet& write) {
          EXTENSION(vkCmdPushDescriptorSetKHR)(c, kCompute, rig.layout.get(), 0, 1, &write);
        };
        push(rig.results_write({}));
        push(rig.input_write({}, {rig.piece(1), rig.piece(2)}));
        push(rig.input_write({}, {rig.piece(6)}, 1));
        rig.dispatch(c, {});
        push(rig.input_write({}, {rig.piece(7)}));
      });
      expect_equal(rig.results(), {101, 101, 106, 106});
    });
    add_case(concat("descriptor.update_after_bind.", suffix), [=] {
      Rig rig({kStorage, 2, VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT,
               VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT},
              kArray, expression);
      VkDescriptorSet set = rig.allocate();
      const Commands commands(device(), [&](VkCommandBuffer c) { rig.dispatch(c, set); });
      for (uint32_t first : {0U, 3U, 5U}) {
        rig.update(rig.input_write(set, {rig.piece(first), rig.piece(first + 1)}));
        commands.run();
        expect_equal(rig.results(), {100 + first, 100 + first, 101 + first, 101 + first});
      }
    });
  }
}

CASE("descriptor.array.variable_count") {
  Rig rig({kStorage, 1000, VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT},
          "buffer Input { uint word; } inputs[]", "inputs[nonuniformEXT(3 - ID)].word");
  VkDescriptorSet set = rig.allocate(4);
  rig.update(rig.input_write(set, {rig.piece(0), rig.piece(2), rig.piece(4), rig.piece(6)}));
  expect_equal(rig.run(set), {106, 104, 102, 100});
}

CASE("descriptor.update.template_and_copy") {
  Rig rig({.count = 2}, kArray, kByConstant);
  VkDescriptorSet first = rig.allocate(), second = rig.allocate();
  const VkDescriptorBufferInfo data[] = {{}, rig.piece(3), {}, rig.piece(5)};
  const VkDescriptorUpdateTemplateEntry entry{3, 0, 2, kStorage, sizeof(data[0]), 2 * sizeof(data[0])};
  const auto update = CREATE(DescriptorUpdateTemplate, device().handle(), .descriptorUpdateEntryCount = 1,
                             .pDescriptorUpdateEntries = &entry, .descriptorSetLayout = rig.set_layout.get());
  vkUpdateDescriptorSetWithTemplate(device().handle(), first, update.get(), data);
  expect_equal(rig.run(first), {103, 103, 105, 105});

  const VkCopyDescriptorSet copies[] = {
      {VK_STRUCTURE_TYPE_COPY_DESCRIPTOR_SET, nullptr, first, 3, 0, second, 3, 1, 1},
      {VK_STRUCTURE_TYPE_COPY_DESCRIPTOR_SET, nullptr, first, 3, 1, second, 3, 0, 1}};
  vkUpdateDescriptorSets(device().handle(), 0, nullptr, 2, copies);
  expect_equal(rig.run(second), {105, 105, 103, 103});
}

CASE("descriptor.update.inline_uniform_block") {
  Rig rig({VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK, 32}, "uniform Input { uvec4 unused, words; }",
          "words[ID]");
  VkDescriptorSet set = rig.allocate();
  const uint32_t words[] = {9, 8, 7, 6};
  const VkWriteDescriptorSetInlineUniformBlock block{
      VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK, nullptr, 16, words};
  rig.update({VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, &block, set, 3, 16, 16,
              VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK});
  expect_equal(rig.run(set), {9, 8, 7, 6});
}

CASE("descriptor.robust.null") {
  robust_device().require("nullDescriptor");
  std::vector<uint32_t> results(4, 99);
  run(R"(BUFFER(0, uint, results);
         BUFFER(1, uint, missing);
         layout(binding = 2, r32ui) uniform uimage2D image;
         void main() {
           missing[0] = 1;
           imageStore(image, ivec2(0), uvec4(1));
           results[0] = missing[1];
           results[1] = missing.length();
           results[2] = imageLoad(image, ivec2(0)).x;
           results[3] = imageSize(image).x;
         })",
      {results, Descriptor{kStorage, {VK_NULL_HANDLE, 0, VK_WHOLE_SIZE}},
       Descriptor{VK_DESCRIPTOR_TYPE_STORAGE_IMAGE}},
      {.robust = true});
  expect_equal(results, {0, 0, 0, 0});
}

}  // namespace
}  // namespace tessera::conformance
