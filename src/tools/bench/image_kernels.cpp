// Kernels on storage and sampled images.
#include <algorithm>
#include <cmath>

#include "tools/bench/catalog.h"

namespace tessera::bench {
namespace {

using namespace client;

// A square image of random RGBA bytes.
struct Picture {
  Picture(Workload& work, uint32_t size)
      : side(static_cast<int>(size)),
        texels(random_words(size_t{size} * size, 1)),
        image(work.image({VK_FORMAT_R8G8B8A8_UNORM, {size, size, 1}})) {
    image.write(std::as_bytes(std::span(texels)));
  }

  double at(int x, int y, int channel) const {
    return texels[std::clamp(y, 0, side - 1) * side + std::clamp(x, 0, side - 1)] >> channel * 8 & 255;
  }

  int side;
  std::vector<uint32_t> texels;
  const Image& image;
};

void filter(Workload& work, const char* shader, const Descriptor& source, uint32_t side,
            FunctionRef<double(int x, int y, int channel)> reference) {
  const Image& result = work.image({VK_FORMAT_R8G8B8A8_UNORM, {side, side, 1}});
  work.add({shader, {source, result.storage()}, {side / 16, side / 16}});
  work.amount = side * side;
  work.run();
  std::vector<std::byte> texels(size_t{side} * side * 4);
  result.read(texels);
  const auto channel = [&](size_t i) {
    return reference(static_cast<int>(i / 4 % side), static_cast<int>(i / 4 / side), static_cast<int>(i % 4));
  };
  // Samplers may weigh texels with as few as eight bits.
  Workload::check(texels, kU8, channel, {2.5});
}

void convolve(Workload& work, uint32_t side) {
  const Picture source(work, side);
  filter(work, "convolve", source.image.storage(), side, [&](int x, int y, int channel) {
    double sum = 0;
    for (int i = 0; i < 9; ++i)
      sum += source.at(x + i % 3 - 1, y + i / 3 - 1, channel) * (i == 4 ? 1.5 : -0.0625);
    return std::clamp(sum, 0.0, 255.0);
  });
}

void resample(Workload& work, uint32_t side) {
  const Picture source(work, side / 8 * 5);
  VkSampler bilinear = work.sampler({.magFilter = VK_FILTER_LINEAR,
                                     .minFilter = VK_FILTER_LINEAR,
                                     .addressModeU = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                     .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE});
  filter(work, "resample", source.image.sampled(bilinear), side, [&](int x, int y, int channel) {
    const double u = (x + 0.5) * 5 / 8 - 0.5, v = (y + 0.5) * 5 / 8 - 0.5;
    const int left = static_cast<int>(std::floor(u)), top = static_cast<int>(std::floor(v));
    const auto along = [&](int row) {
      return std::lerp(source.at(left, row, channel), source.at(left + 1, row, channel), u - left);
    };
    return std::lerp(along(top), along(top + 1), v - top);
  });
}

}  // namespace

void add_image_kernels(Catalog& catalog) {
  add_sizes(catalog, "image.convolve", Unit::items, convolve);
  add_sizes(catalog, "image.resample", Unit::items, resample);
}

}  // namespace tessera::bench
