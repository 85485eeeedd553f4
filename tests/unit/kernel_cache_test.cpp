#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "util/text.h"
#include "vulkan/disk_cache.h"

namespace tessera::vulkan {
namespace {

namespace fs = std::filesystem;

Kernel make_kernel(uint32_t seed, size_t code_size = 100) {
  return {.name = concat("kernel ", seed),
          .code = std::vector(code_size, static_cast<std::byte>(seed)),
          .workgroup_size = {seed, 2, 3},
          .arguments = {{ArgumentKind::image, 1, 2, 3, 4, seed}},
          .statistics = {{"spills", seed}}};
}

void expect_kernel(const std::shared_ptr<const Kernel>& kernel, uint32_t seed) {
  ASSERT_TRUE(kernel);
  EXPECT_EQ(kernel->name, concat("kernel ", seed));
  EXPECT_EQ(kernel->code.back(), static_cast<std::byte>(seed));
  EXPECT_EQ(kernel->workgroup_size[0], seed);
  EXPECT_EQ(kernel->arguments.at(0).size, seed);
  EXPECT_EQ(kernel->statistics.at(0).value, seed);
}

TEST(KernelCodec, EveryDamagedByteAndEveryTruncationIsNoticed) {
  std::vector<std::byte> entry = encode_entry({1, 2}, make_kernel(7));
  auto decode = [](std::span<const std::byte> bytes) { return decode_entry(bytes); };
  expect_kernel(decode(entry).value().kernel, 7);
  for (size_t i = 0; i < entry.size(); ++i) {
    EXPECT_FALSE(decode(std::span(entry).first(i)));
    entry[i] ^= std::byte{0x10};
    EXPECT_FALSE(decode(entry));
    entry[i] ^= std::byte{0x10};
  }
}

TEST(KernelCodec, TheKeyFollowsWhatShapesTheCode) {
  const std::vector<uint32_t> spirv{1, 2, 3};
  const MatrixShape shape{16, 16, 16};
  const CacheKey plain = cache_key(spirv, {});
  EXPECT_EQ(cache_key(spirv, {}), plain);
  EXPECT_NE(cache_key(std::span(spirv).first(2), {}), plain);
  for (const CompileOptions& options : {CompileOptions{.target = {Isa::avx2}},
                                        {.target = {.extensions = kVnni}},
                                        {.target = {.matrix_shapes = {&shape, 1}}},
                                        {.entry_point = "other"},
                                        {.specializations = {{0, 1}}},
                                        {.subgroup_size = 8},
                                        {.robust_buffers = true},
                                        {.debug = {.spill = true}}}) {
    EXPECT_NE(cache_key(spirv, options), plain);
  }
}

class DiskCacheTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::recursive_directory_iterator(root_)) {
      if (entry.is_regular_file()) found.push_back(entry.path());
    }
    return found;
  }

  const fs::path root_ = concat(testing::TempDir(), "tessera cache ", getpid());
  const DiskCache cache_{root_ / "not yet made"};
};

TEST_F(DiskCacheTest, EntriesArePrivate) {
  EXPECT_FALSE(cache_.find({1, 2}));
  cache_.insert({1, 2}, make_kernel(5));
  expect_kernel(cache_.find({1, 2}), 5);
  const fs::path file = files().at(0);
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(file.parent_path()).permissions(), fs::perms::owner_all);
  fs::permissions(file, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(cache_.find({1, 2}));
}

TEST_F(DiskCacheTest, ADamagedOrMisplacedEntryIsAMissAndIsReplaced) {
  cache_.insert({1, 2}, make_kernel(5));
  const fs::path file = files().at(0);
  fs::copy_file(file, file.string().substr(0, file.string().size() - 1) + "3");
  EXPECT_FALSE(cache_.find({1, 3}));
  fs::resize_file(file, 70);
  EXPECT_FALSE(cache_.find({1, 2}));
  cache_.insert({1, 2}, make_kernel(6));
  expect_kernel(cache_.find({1, 2}), 6);
}

TEST_F(DiskCacheTest, ItStaysWithinItsCapacity) {
  // These keys share a shard, which gets 64 KiB.
  const DiskCache small(root_, 16 << 20);
  for (uint32_t i = 0; i < 40; ++i) small.insert({0, i}, make_kernel(i, 10'000));
  uint64_t total = 0;
  for (const fs::path& file : files()) total += fs::file_size(file);
  EXPECT_GT(total, 30'000);
  EXPECT_LE(total, 64 << 10);
}

TEST_F(DiskCacheTest, AnUnwritablePlaceOrAFullDiskIsHarmless) {
  fs::create_directories(root_);
  std::ofstream(root_ / "file") << "in the way";
  const DiskCache blocked(root_ / "file" / "cache");
  blocked.insert({1, 2}, make_kernel(5));
  EXPECT_FALSE(blocked.find({1, 2}));

  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tight{50, limit.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tight);
  cache_.insert({1, 2}, make_kernel(5));
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_FALSE(cache_.find({1, 2}));
  EXPECT_EQ(files().size(), 1);
}

TEST_F(DiskCacheTest, AnotherProcessMayWriteAndBeKilled) {
  const Kernel kernel = make_kernel(5, 200'000);
  cache_.insert({1, 2}, kernel);
  const pid_t writer = fork();
  ASSERT_GE(writer, 0);
  while (writer == 0) cache_.insert({1, 2}, kernel);
  for (int i = 0; i < 20; ++i) expect_kernel(cache_.find({1, 2}), 5);
  kill(writer, SIGKILL);
  waitpid(writer, nullptr, 0);
  expect_kernel(cache_.find({1, 2}), 5);
}

}  // namespace
}  // namespace tessera::vulkan
