// Pipeline caches, executable properties, shader objects, and what is refused.
#include "conformance/create.h"

namespace tessera::conformance {
namespace {

constexpr char kSource[] = R"(layout(constant_id = 0) const uint kValue = 1;
  layout(buffer_reference) buffer Target { uint word; };
  layout(push_constant) uniform P { Target target; };
  void main() { target.word = kValue; })";

auto make_cache(const std::vector<std::byte>& data = {}) {
  return CREATE(PipelineCache, device().handle(), .initialDataSize = data.size(),
                .pInitialData = data.data());
}

std::vector<std::byte> cache_data(VkPipelineCache cache) {
  size_t size = 0;
  vkGetPipelineCacheData(device().handle(), cache, &size, nullptr);
  std::vector<std::byte> data(size);
  check(vkGetPipelineCacheData(device().handle(), cache, &size, data.data()), "vkGetPipelineCacheData");
  return data;
}

Pipeline make_pipeline(Word value, VkPipelineCache cache, VkPipelineCreateFlags flags = 0) {
  return {device(),
          {.spirv = to_spirv(kSource), .specializations = {&value, 1}, .flags = flags, .cache = cache}};
}

uint32_t word_stored_by(FunctionRef<void(VkCommandBuffer, std::span<const Word>)> dispatch) {
  const Buffer target(device(), 4);
  const Word address[] = {static_cast<uint32_t>(target.address()),
                          static_cast<uint32_t>(target.address() >> 32)};
  device().execute([&](VkCommandBuffer c) { dispatch(c, address); });
  return target.read<uint32_t>()[0];
}

uint32_t word_stored_by(const Pipeline& pipeline) {
  return word_stored_by(
      [&](VkCommandBuffer c, std::span<const Word> address) { pipeline.dispatch(c, {}, address); });
}

constexpr VkPipelineCreateFlags kMustNotCompile = VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT;

CASE("pipeline.cache.round_trip_and_merge") {
  const auto first = make_cache(), second = make_cache();
  make_pipeline(5U, first.get());
  make_pipeline(6U, second.get());
  const auto loaded = make_cache(cache_data(first.get()));
  VkPipelineCache source = second.get();
  vkMergePipelineCaches(device().handle(), loaded.get(), 1, &source);
  EXPECT_EQ(word_stored_by(make_pipeline(5U, loaded.get(), kMustNotCompile)), 5);
  EXPECT_EQ(word_stored_by(make_pipeline(6U, loaded.get(), kMustNotCompile)), 6);
  EXPECT_THROW(make_pipeline(7U, loaded.get(), kMustNotCompile), Error);
}

CASE("pipeline.cache.damage_costs_a_recompile") {
  const auto cache = make_cache();
  make_pipeline(5U, cache.get());
  std::vector<std::byte> data = cache_data(cache.get());
  data[data.size() / 2] ^= std::byte{1};
  const auto damaged = make_cache(data);
  EXPECT_EQ(cache_data(damaged.get()).size(), sizeof(VkPipelineCacheHeaderVersionOne));
  EXPECT_EQ(word_stored_by(make_pipeline(5U, damaged.get())), 5);
}

CASE("pipeline.executable.shows_its_text") {
  const Pipeline pipeline =
      make_pipeline(123456U, {}, VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR);
  const VkPipelineExecutableInfoKHR info{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr,
                                         pipeline.handle(), 0};
  VkPipelineExecutableInternalRepresentationKHR text{
      VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR};
  uint32_t count = 1;
  const auto query = EXTENSION(vkGetPipelineExecutableInternalRepresentationsKHR);
  query(device().handle(), &info, &count, &text);
  std::string ir(text.dataSize, ' ');
  text.pData = ir.data();
  query(device().handle(), &info, &count, &text);
  EXPECT_STREQ(text.name, "IR");
  EXPECT_NE(ir.find("store"), std::string::npos) << ir;
}

CASE("pipeline.shader_object.from_spirv_and_binary") {
  device().require("shaderObject");
  const std::vector<uint32_t> spirv = to_spirv(kSource);
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, Pipeline::kPushConstantBytes};
  const auto layout =
      CREATE(PipelineLayout, device().handle(), .pushConstantRangeCount = 1, .pPushConstantRanges = &range);
  VkShaderCreateInfoEXT info{.sType = VK_STRUCTURE_TYPE_SHADER_CREATE_INFO_EXT,
                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                             .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT,
                             .codeSize = spirv.size() * 4,
                             .pCode = spirv.data(),
                             .pName = "main",
                             .pushConstantRangeCount = 1,
                             .pPushConstantRanges = &range};
  std::vector<std::byte> binary;
  for (int round = 0; round < 2; ++round) {
    VkShaderEXT shader{};
    ASSERT_EQ(EXTENSION(vkCreateShadersEXT)(device().handle(), 1, &info, nullptr, &shader), VK_SUCCESS);
    EXPECT_EQ(1, word_stored_by([&](VkCommandBuffer c, std::span<const Word> address) {
                EXTENSION(vkCmdBindShadersEXT)(c, 1, &info.stage, &shader);
                vkCmdPushConstants(c, layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0, 8, address.data());
                vkCmdDispatch(c, 1, 1, 1);
              }));
    EXTENSION(vkGetShaderBinaryDataEXT)(device().handle(), shader, &info.codeSize, nullptr);
    binary.resize(info.codeSize);
    EXTENSION(vkGetShaderBinaryDataEXT)(device().handle(), shader, &info.codeSize, binary.data());
    EXTENSION(vkDestroyShaderEXT)(device().handle(), shader, nullptr);
    info.codeType = VK_SHADER_CODE_TYPE_BINARY_EXT;
    info.pCode = binary.data();
  }
}

void expect_one_message(std::string_view part) {
  const std::vector<std::string> messages = take_messages();
  ASSERT_EQ(messages.size(), 1);
  EXPECT_NE(messages[0].find(part), std::string::npos) << messages[0];
}

CASE("pipeline.refused.missing_entry_point") {
  ignore_validation_errors();
  const std::vector<uint32_t> spirv = to_spirv("void main() {}");
  const auto module =
      CREATE(ShaderModule, device().handle(), .codeSize = spirv.size() * 4, .pCode = spirv.data());
  const auto layout = CREATE(PipelineLayout, device().handle(), );
  VkComputePipelineCreateInfo infos[] = {pipeline_info(module.get(), layout.get()),
                                         pipeline_info(module.get(), layout.get())};
  infos[0].stage.pName = "absent";
  VkPipeline pipelines[2];
  EXPECT_EQ(vkCreateComputePipelines(device().handle(), {}, 2, infos, nullptr, pipelines), VK_ERROR_UNKNOWN);
  EXPECT_EQ(pipelines[0], nullptr);
  EXPECT_NE(pipelines[1], nullptr);
  vkDestroyPipeline(device().handle(), pipelines[1], nullptr);
  expect_one_message("absent");
}

CASE("pipeline.refused.graphics") {
  ignore_validation_errors();
  const VkSubpassDescription subpass{};
  const VkRenderPassCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, .subpassCount = 1, .pSubpasses = &subpass};
  VkRenderPass pass{};
  EXPECT_EQ(vkCreateRenderPass(device().handle(), &info, nullptr, &pass), VK_ERROR_FEATURE_NOT_PRESENT);
  expect_one_message("vkCreateRenderPass");
  EXPECT_THROW(Commands(device(), [](VkCommandBuffer c) { vkCmdSetLineWidth(c, 1); }), Error);
  expect_one_message("vkCmdSetLineWidth");
}

}  // namespace
}  // namespace tessera::conformance
