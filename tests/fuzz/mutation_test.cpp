// Damaged inputs give an error or a kernel. --gtest_random_seed=N tries other damage.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "fuzz/targets.h"

namespace tessera::fuzz {
namespace {

std::vector<std::filesystem::path> seed_files() {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(TESSERA_SEEDS)) {
    if (entry.path().extension() == ".spv") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void damage_seeds(Input kind, unsigned rounds) {
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  unsigned accepted = 0, refused = 0;
  for (const std::filesystem::path& path : seed_files()) {
    std::ifstream file(path, std::ios::binary);
    const Bytes seed = seed_from(kind, Bytes(std::istreambuf_iterator<char>(file), {}));
    for (unsigned round = 0; round < rounds; ++round) {
      SCOPED_TRACE(path.filename().string() + ", round " + std::to_string(round));
      Bytes input = seed;
      mutate(kind, input, random);
      ASSERT_NO_THROW(++(consume(kind, input) ? accepted : refused));
    }
  }
  // Otherwise the damage is too light, or nothing gets as far as the back ends.
  EXPECT_GT(refused, rounds / 2);
  EXPECT_GT(accepted, rounds / 2);
}

TEST(Mutation, Spirv) { damage_seeds(Input::spirv, 150); }
TEST(Mutation, IrText) { damage_seeds(Input::ir, 50); }
TEST(Mutation, CacheEntries) { damage_seeds(Input::cache, 500); }

}  // namespace
}  // namespace tessera::fuzz
