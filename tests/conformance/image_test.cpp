// Storage images, texel buffers, formats, and image transfers.
#include <algorithm>

#include "conformance/create.h"

namespace tessera::conformance {
namespace {

// A texel, and what it means.
struct Sample {
  const char* name;
  VkFormat format;
  const char* qualifier;  // empty where shaders cannot store it
  const char* prefix;     // of its GLSL types
  std::vector<uint8_t> bytes;
  std::vector<float> value;
};

const Sample kSamples[] = {
    {"r8", VK_FORMAT_R8_UNORM, "r8", "", {51}, {0.2F, 0, 0, 1}},
    {"rgba8", VK_FORMAT_R8G8B8A8_UNORM, "rgba8", "", {0, 51, 255, 102}, {0, 0.2F, 1, 0.4F}},
    {"bgra8_srgb", VK_FORMAT_B8G8R8A8_SRGB, "", "", {188, 5, 255, 51}, {1, 0.0015176F, 0.502886F, 0.2F}},
    {"rg8_snorm", VK_FORMAT_R8G8_SNORM, "rg8_snorm", "", {0x81, 64}, {-1, 64 / 127.F, 0, 1}},
    {"rgba8i", VK_FORMAT_R8G8B8A8_SINT, "rgba8i", "i", {0xff, 2, 0x80, 127}, {-1, 2, -128, 127}},
    {"r16ui", VK_FORMAT_R16_UINT, "r16ui", "u", {0x34, 0x92}, {0x9234, 0, 0, 1}},
    {"rgba16",
     VK_FORMAT_R16G16B16A16_UNORM,
     "rgba16",
     "",
     {0, 0, 0x33, 0x33, 0xff, 0xff, 0x66, 0x66},
     {0, 0.2F, 1, 0.4F}},
    {"rg16f", VK_FORMAT_R16G16_SFLOAT, "rg16f", "", {0, 0x3e, 0, 0xc0}, {1.5F, -2, 0, 1}},
    {"rgba16f",
     VK_FORMAT_R16G16B16A16_SFLOAT,
     "rgba16f",
     "",
     {0, 0x3e, 0, 0xc0, 0, 0, 0, 0x38},
     {1.5F, -2, 0, 0.5F}},
    {"r32f", VK_FORMAT_R32_SFLOAT, "r32f", "", {0, 0, 0x20, 0xc1}, {-10, 0, 0, 1}},
    {"rg32i", VK_FORMAT_R32G32_SINT, "rg32i", "i", {0xfe, 0xff, 0xff, 0xff, 0, 1, 0, 0}, {-2, 256, 0, 1}},
    {"rgba32ui",
     VK_FORMAT_R32G32B32A32_UINT,
     "rgba32ui",
     "u",
     {1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 0, 0, 1, 0},
     {1, 2, 3, 65536}},
    {"rgb10_a2",
     VK_FORMAT_A2B10G10R10_UNORM_PACK32,
     "rgb10_a2",
     "",
     {0xff, 0x03, 0x50, 0x55},
     {1, 0, 1 / 3.F, 1 / 3.F}},
    {"r11f_g11f_b10f",
     VK_FORMAT_B10G11R11_UFLOAT_PACK32,
     "r11f_g11f_b10f",
     "",
     {0xe0, 0x03, 0x20, 0x70},
     {1.5F, 2, 0.5F, 1}},
    {"rgb9_e5", VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, "", "", {0x00, 0x01, 0x01, 0x81}, {1, 0.5F, 0.25F, 1}},
    {"r5g6b5", VK_FORMAT_R5G6B5_UNORM_PACK16, "", "", {0xa0, 0xfa}, {1, 1 / 3.F, 0, 1}},
};

// Wider than a vector register, and a multiple of nothing.
constexpr uint32_t kWidth = 19, kHeight = 3;
constexpr char kGrid[] =
    "layout(local_size_x = 19, local_size_y = 3) in;\n"
    "#define AT ivec2(gl_LocalInvocationID.xy)\n";

template <class T>
std::vector<T> repeated(const std::vector<T>& items) {
  std::vector<T> all;
  for (uint32_t i = 0; i < kWidth * kHeight; ++i) all.insert(all.end(), items.begin(), items.end());
  return all;
}

Image make_image(const Sample& sample) {
  const VkImageUsageFlags storage = *sample.qualifier ? VK_IMAGE_USAGE_STORAGE_BIT : 0;
  return {device(),
          {.format = sample.format,
           .extent = {kWidth, kHeight, 1},
           .usage = VK_IMAGE_USAGE_SAMPLED_BIT | storage}};
}

void expect_texels(const Image& image, const Sample& sample) {
  std::vector<uint8_t> bytes(sample.bytes.size() * kWidth * kHeight);
  image.read(std::as_writable_bytes(std::span(bytes)));
  expect_equal(bytes, repeated(sample.bytes));
}

void check_read(const Sample& sample, bool sampled) {
  const Image image = make_image(sample);
  const std::vector<uint8_t> bytes = repeated(sample.bytes);
  image.write(std::as_bytes(std::span(bytes)));
  std::vector<float> values(4 * kWidth * kHeight);
  run(concat(kGrid,
             "#extension GL_EXT_samplerless_texture_functions : enable\nBUFFER(1, vec4, "
             "values);\nlayout(binding = 0",
             sampled ? "" : concat(", ", sample.qualifier), ") uniform ", sample.prefix,
             sampled ? "texture2D" : "image2D",
             " image; void main() { values[gl_LocalInvocationIndex] = vec4(",
             sampled ? "texelFetch(image, AT, 0)" : "imageLoad(image, AT)", "); }"),
      {sampled ? image.sampled() : image.storage(), values});
  expect_near(values, repeated(sample.value), 1e-4, 2e-3);
}

void check_write(const Sample& sample, bool names_format) {
  const Image image = make_image(sample);
  run(concat(kGrid, "BUFFER(1, vec4, value); layout(binding = 0",
             names_format ? concat(", ", sample.qualifier) : "", ") writeonly uniform ", sample.prefix,
             "image2D image; void main() { imageStore(image, AT, ", sample.prefix, "vec4(value[0])); }"),
      {image.storage(), sample.value});
  expect_texels(image, sample);
}

void check_clear(const Sample& sample) {
  const Image image = make_image(sample);
  VkClearColorValue color{};
  for (int i = 0; i < 4; ++i) {
    if (*sample.prefix) color.int32[i] = static_cast<int32_t>(sample.value[i]);
    if (!*sample.prefix) color.float32[i] = sample.value[i];
  }
  const VkImageSubresourceRange all{VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0,
                                    VK_REMAINING_ARRAY_LAYERS};
  device().execute([&](VkCommandBuffer commands) {
    vkCmdClearColorImage(commands, image.handle(), VK_IMAGE_LAYOUT_GENERAL, &color, 1, &all);
  });
  expect_texels(image, sample);
}

CASES {
  for (const Sample& sample : kSamples) {
    add_case(concat("image.fetch.", sample.name), [&] { check_read(sample, true); });
    add_case(concat("image.clear.", sample.name), [&] { check_clear(sample); });
    if (!*sample.qualifier) continue;
    add_case(concat("image.load.", sample.name), [&] { check_read(sample, false); });
    add_case(concat("image.store.", sample.name), [&] { check_write(sample, true); });
    add_case(concat("image.store_without_format.", sample.name), [&] { check_write(sample, false); });
  }
}

CASE("image.access.levels_and_layers") {
  const Image image(device(), {VK_FORMAT_R32_UINT, {7, 5, 1}, VK_IMAGE_VIEW_TYPE_2D_ARRAY, 2, 3});
  const std::vector<uint32_t> level1{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, level2{13, 14};
  image.write(std::as_bytes(std::span(level1)), 1);
  image.write(std::as_bytes(std::span(level2)), 2);
  std::vector<uint32_t> values(6);
  run(R"(#extension GL_EXT_samplerless_texture_functions : enable
         layout(binding = 0) uniform utexture2DArray image;
         BUFFER(1, uvec3, values);
         void main() {
           values[0] = uvec3(texelFetch(image, ivec3(1, 1, 1), 1).x, texelFetch(image, ivec3(0, 0, 1), 2).x, textureQueryLevels(image));
           values[1] = textureSize(image, 1);
         })",
      {image.sampled(), values});
  expect_equal(values, {11, 14, 3, 3, 2, 2});
}

CASE("image.access.outside_reads_zero_and_writes_nothing") {
  const Image image(robust_device(), {VK_FORMAT_R32_UINT, {2, 2, 2}, VK_IMAGE_VIEW_TYPE_3D});
  std::vector<uint32_t> texels{1, 2, 3, 4, 5, 6, 7, 8};
  image.write(std::as_bytes(std::span(texels)));
  std::vector<uint32_t> values(5, 99);
  run(R"(layout(local_size_x = 5) in;
         layout(binding = 0, r32ui) uniform uimage3D image;
         BUFFER(1, uint, values);
         const ivec3 places[] = {{2, 0, 0}, {-1, 1, 0}, {0, 2, 0}, {0, 0, 2}, {1, 0, 1}};
         void main() {
           values[ID] = imageLoad(image, places[ID]).x;
           imageStore(image, places[ID], uvec4(20));
           imageAtomicAdd(image, places[ID], 1);
         })",
      {image.storage(), values}, {.robust = true});
  expect_equal(values, {0, 0, 0, 0, 6});
  image.read(std::as_writable_bytes(std::span(texels)));
  expect_equal(texels, {1, 2, 3, 4, 5, 21, 7, 8});
}

CASE("image.access.atomics_from_many_workgroups") {
  const Image image(device(), {VK_FORMAT_R32_UINT, {3, 1, 1}, VK_IMAGE_VIEW_TYPE_1D});
  std::vector<uint32_t> counts(3);
  image.write(std::as_bytes(std::span(counts)));
  run(R"(layout(local_size_x = 30) in;
         layout(binding = 0, r32ui) uniform uimage1D image;
         void main() { imageAtomicAdd(image, int(ID % 3), ID % 3 + 1); })",
      {image.storage()}, {.groups = {100}});
  image.read(std::as_writable_bytes(std::span(counts)));
  expect_equal(counts, {1000, 2000, 3000});
}

CASE("image.access.texel_buffers") {
  const std::vector<uint8_t> initial{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8};
  const Buffer buffer(device(), std::as_bytes(std::span(initial)));
  const auto view = CREATE(BufferView, device().handle(), .buffer = buffer.handle(),
                           .format = VK_FORMAT_R8G8B8A8_UINT, .offset = 16, .range = VK_WHOLE_SIZE);
  run(R"(layout(binding = 0, rgba8ui) uniform uimageBuffer texels;
         void main() { imageStore(texels, 0, imageLoad(texels, 1).wzyx + imageSize(texels)); })",
      {Descriptor{.type = VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER, .texels = view.get()}});
  const std::vector<uint8_t> result = buffer.read<uint8_t>();
  expect_equal(std::vector(result.begin() + 16, result.end()), {10, 9, 8, 7, 5, 6, 7, 8});
}

CASE("image.copy.region_between_layers_and_slices") {
  const Image source(device(), {VK_FORMAT_R8_UINT, {3, 2, 1}, VK_IMAGE_VIEW_TYPE_2D_ARRAY, 2});
  const Image target(device(), {VK_FORMAT_R8_UINT, {2, 2, 3}, VK_IMAGE_VIEW_TYPE_3D});
  std::vector<uint8_t> texels{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  source.write(std::as_bytes(std::span(texels)));
  std::ranges::fill(texels, 0);
  target.write(std::as_bytes(std::span(texels)));
  const VkImageCopy region{{VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 2},
                           {2, 0, 0},
                           {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                           {1, 0, 1},
                           {1, 2, 2}};
  device().execute([&](VkCommandBuffer commands) {
    vkCmdCopyImage(commands, source.handle(), VK_IMAGE_LAYOUT_GENERAL, target.handle(),
                   VK_IMAGE_LAYOUT_GENERAL, 1, &region);
  });
  target.read(std::as_writable_bytes(std::span(texels)));
  expect_equal(texels, {0, 0, 0, 0, 0, 3, 0, 6, 0, 9, 0, 12});
}

CASE("image.copy.by_the_host") {
  device().require("hostImageCopy");
  const Image image(device(), {.format = VK_FORMAT_R8_UINT,
                               .extent = {2, 2, 1},
                               .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_HOST_TRANSFER_BIT});
  const std::vector<uint8_t> padded{1, 2, 0, 3, 4, 0};
  const VkMemoryToImageCopy region{VK_STRUCTURE_TYPE_MEMORY_TO_IMAGE_COPY, nullptr, padded.data(), 3, 0,
                                   {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},   {},      {2, 2, 1}};
  const VkCopyMemoryToImageInfo info{VK_STRUCTURE_TYPE_COPY_MEMORY_TO_IMAGE_INFO,
                                     nullptr,
                                     0,
                                     image.handle(),
                                     VK_IMAGE_LAYOUT_GENERAL,
                                     1,
                                     &region};
  check(EXTENSION(vkCopyMemoryToImageEXT)(device().handle(), &info), "vkCopyMemoryToImageEXT");
  std::vector<uint8_t> texels(4);
  image.read(std::as_writable_bytes(std::span(texels)));
  expect_equal(texels, {1, 2, 3, 4});
}

}  // namespace
}  // namespace tessera::conformance
