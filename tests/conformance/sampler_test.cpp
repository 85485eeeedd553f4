// Filtering, against a plain transcription of the specification.
#include <algorithm>
#include <array>
#include <utility>

#include "conformance/harness.h"

namespace tessera::conformance {
namespace {

constexpr VkSamplerAddressMode kBorder = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER;
constexpr VkSamplerAddressMode kEdge = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;

Sampler make_sampler(VkFilter filter, VkSamplerAddressMode mode, bool unnormalized = false) {
  return create_sampler(
      device(), {.magFilter = filter,
                 .minFilter = filter,
                 .mipmapMode = filter == VK_FILTER_LINEAR && !unnormalized ? VK_SAMPLER_MIPMAP_MODE_LINEAR
                                                                           : VK_SAMPLER_MIPMAP_MODE_NEAREST,
                 .addressModeU = mode,
                 .addressModeV = mode,
                 .addressModeW = mode,
                 .maxLod = unnormalized ? 0 : VK_LOD_CLAMP_NONE,
                 .borderColor = VK_BORDER_COLOR_FLOAT_OPAQUE_WHITE,
                 .unnormalizedCoordinates = unnormalized});
}

// -1 for the border.
int wrap(int i, int size, VkSamplerAddressMode mode) {
  auto mirror = [](int n) { return n >= 0 ? n : -(1 + n); };
  auto modulo = [](int n, int m) { return (n % m + m) % m; };
  switch (mode) {
    case VK_SAMPLER_ADDRESS_MODE_REPEAT: return modulo(i, size);
    case VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT: return size - 1 - mirror(modulo(i, 2 * size) - size);
    case kEdge: return std::clamp(i, 0, size - 1);
    case kBorder: return i >= 0 && i < size ? i : -1;
    default: return std::min(mirror(i), size - 1);
  }
}

// The first channel of a 3D image, at a position in texels.
double reference(const std::vector<float>& texels, std::array<int, 3> size, const float* position,
                 bool linear, VkSamplerAddressMode mode) {
  double sum = 0;
  for (int corner = 0; corner < (linear ? 8 : 1); ++corner) {
    double weight = 1;
    int index = 0;
    bool border = false;
    for (int axis = 2; axis >= 0; --axis) {
      const double at = position[axis] - (linear ? 0.5 : 0), fraction = linear ? at - std::floor(at) : 0;
      const int second = corner >> axis & 1;
      const int wrapped = wrap(static_cast<int>(std::floor(at)) + second, size[axis], mode);
      weight *= second ? fraction : 1 - fraction;
      border |= wrapped < 0;
      index = index * size[axis] + wrapped;
    }
    sum += weight * (border ? 1 : texels[index]);
  }
  return sum;
}

// R32 takes the path for common formats, and R8 the general one.
void check_addressing(VkFormat format, bool linear, VkSamplerAddressMode mode) {
  if (mode == VK_SAMPLER_ADDRESS_MODE_MIRROR_CLAMP_TO_EDGE) device().require("samplerMirrorClampToEdge");
  const Image image(device(), {.format = format,
                               .extent = {5, 3, 2},
                               .type = VK_IMAGE_VIEW_TYPE_3D,
                               .usage = VK_IMAGE_USAGE_SAMPLED_BIT});
  const std::vector<uint8_t> bytes = random_values<uint8_t>(30, 0, 255);
  std::vector<float> texels;
  for (uint8_t byte : bytes) texels.push_back(static_cast<float>(byte) / 255);
  image.write(format == VK_FORMAT_R8_UNORM ? std::as_bytes(std::span(bytes))
                                           : std::as_bytes(std::span(std::as_const(texels))));

  // Odd eighths stay clear of texels' edges, and suit eight bits of sub-texel precision.
  std::vector<float> positions;
  for (int n : random_values<int>(3 * 64, -24, 36)) positions.push_back(static_cast<float>(2 * n + 1) / 8);
  std::vector<float> results(64);
  const Sampler sampler = make_sampler(linear ? VK_FILTER_LINEAR : VK_FILTER_NEAREST, mode);
  run(R"(layout(local_size_x = 64) in;
         layout(binding = 0) uniform sampler3D image;
         BUFFER(1, vec3, positions);
         BUFFER(2, float, results);
         void main() { results[ID] = textureLod(image, positions[ID] / vec3(5, 3, 2), 0).x; })",
      {image.sampled(sampler.get()), std::as_const(positions), results});
  std::vector<double> expected;
  for (size_t i = 0; i < results.size(); ++i)
    expected.push_back(reference(texels, {5, 3, 2}, &positions[3 * i], linear, mode));
  expect_near(results, expected, 0.01);
}

CASES {
  constexpr const char* kModes[] = {"repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border",
                                    "mirror_clamp_to_edge"};
  for (int mode = 0; mode < 5; ++mode) {
    for (bool linear : {false, true}) {
      add_case(concat("sampler.", linear ? "linear." : "nearest.", kModes[mode]), [=] {
        for (VkFormat format : {VK_FORMAT_R32_SFLOAT, VK_FORMAT_R8_UNORM})
          check_addressing(format, linear, static_cast<VkSamplerAddressMode>(mode));
      });
    }
  }
}

// Each level holds one of `levels`. Returns the vec4 that `expression` gives.
std::vector<float> evaluate(const ImageInfo& info, const std::vector<std::vector<float>>& levels,
                            const Sampler& sampler, std::string_view type, std::string_view expression) {
  const Image image(device(), info);
  for (uint32_t level = 0; level < levels.size(); ++level)
    image.write(std::as_bytes(std::span(levels[level])), level);
  std::vector<float> result(4);
  run(concat("layout(binding = 0) uniform ", type,
             " image; BUFFER(1, vec4, result); void main() { result[0] = ", expression, "; }"),
      {image.sampled(sampler.get()), result});
  return result;
}

const ImageInfo kChain{VK_FORMAT_R32_SFLOAT, {4, 1, 1}, VK_IMAGE_VIEW_TYPE_1D, 1, 3};
const std::vector<std::vector<float>> kChainLevels{{1, 1, 1, 1}, {2, 2}, {4}};
const ImageInfo kSquare{VK_FORMAT_R32_SFLOAT, {2, 2, 1}};

CASE("sampler.levels.nearest") {
  expect_equal(evaluate(kChain, kChainLevels, make_sampler(VK_FILTER_NEAREST, kEdge), "sampler1D",
                        "vec4(textureLod(image, .5, -1).x, textureLod(image, .5, .4).x, textureLod(image, "
                        ".5, .6).x, textureLod(image, .5, 9).x)"),
               {1, 1, 2, 4});
}

CASE("sampler.levels.blended_and_from_gradients") {
  expect_near(
      evaluate(
          kChain, kChainLevels, make_sampler(VK_FILTER_LINEAR, kEdge), "sampler1D",
          "vec4(textureLod(image, .5, .25).x, textureLod(image, .5, 1.5).x, textureGrad(image, .5, .5, .1).x,"
          "     textureGrad(image, .5, 0, 0).x)"),
      {1.25F, 3, 2, 1}, 0.02);
}

CASE("sampler.coordinates.unnormalized") {
  expect_near(evaluate(kSquare, {{1, 2, 3, 4}}, make_sampler(VK_FILTER_LINEAR, kEdge, true), "sampler2D",
                       "textureLod(image, vec2(1, 1.5), 0)"),
              {3.5F, 0, 0, 1}, 0.01);
}

CASE("sampler.coordinates.layers_round_and_clamp") {
  expect_equal(
      evaluate({VK_FORMAT_R32_SFLOAT, {2, 1, 1}, VK_IMAGE_VIEW_TYPE_1D_ARRAY, 3}, {{1, 2, 3, 4, 5, 6}},
               make_sampler(VK_FILTER_NEAREST, kEdge), "sampler1DArray",
               "vec4(textureLod(image, vec2(0, -3), 0).x, textureLod(image, vec2(0, .6), 0).x,"
               "     textureLod(image, vec2(0, 8), 0).x, textureLodOffset(image, vec2(0, 2), 0, 1).x)"),
      {1, 3, 5, 6});
}

CASE("sampler.gather.order_and_border") {
  const Sampler sampler = make_sampler(VK_FILTER_NEAREST, kBorder);
  expect_equal(evaluate(kSquare, {{5, 2, 3, 4}}, sampler, "sampler2D", "textureGather(image, vec2(.5))"),
               {3, 4, 2, 5});
  expect_equal(evaluate(kSquare, {{5, 2, 3, 4}}, sampler, "sampler2D",
                        "textureGatherOffset(image, vec2(.5), ivec2(1, 0))"),
               {4, 1, 1, 2});
}

// Texel (x, y) of face f holds 4f + 2y + x.
std::vector<float> sample_cube(VkFilter filter, std::string_view directions) {
  std::vector<float> texels(24);
  for (size_t i = 0; i < texels.size(); ++i) texels[i] = static_cast<float>(i);
  return evaluate(
      {VK_FORMAT_R32_SFLOAT, {2, 2, 1}, VK_IMAGE_VIEW_TYPE_CUBE, 6}, {texels}, make_sampler(filter, kEdge),
      "samplerCube",
      concat("\n#define AT(x, y, z) textureLod(image, vec3(x, y, z), 0).r\nvec4(", directions, ')'));
}

CASE("sampler.cube.faces") {
  expect_equal(sample_cube(VK_FILTER_NEAREST, "AT(2, 1, -1), AT(-2, 1, -1), AT(1, 2, 1), AT(1, -2, 1)"),
               {1, 4, 11, 13});
  expect_equal(sample_cube(VK_FILTER_NEAREST, "AT(1, -1, 2), AT(1, -1, -2), AT(-1, 1, 2), AT(-1, 1, -2)"),
               {19, 22, 16, 21});
}

CASE("sampler.cube.filters_across_edges") {
  expect_near(sample_cube(VK_FILTER_LINEAR, "AT(1, .5, 1), AT(.5, 1, -1), AT(-1, -1, .5), AT(1, 0, 0)"),
              {(0 + 17) / 2.F, (9 + 20) / 2.F, (7 + 12) / 2.F, 1.5F}, 0.1);
}

}  // namespace
}  // namespace tessera::conformance
