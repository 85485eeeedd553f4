#include "vulkan/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "util/text.h"

namespace tessera::vulkan {
namespace {

// Keys spread evenly over this many folders, each with an equal part of the capacity. So an insertion bounds
// the whole cache by listing one small folder, and processes need share no index.
constexpr uint64_t kShards = 256;
constexpr std::string_view kPrefix = "kernel-";

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  operator int() const { return descriptor_; }

 private:
  int descriptor_;
};

// An entry is code that we will run, so nobody else may have been able to write it.
bool is_ours(const struct stat& status) {
  return S_ISREG(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

void make_directories(const std::string& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno != ENOENT) return;
  const size_t slash = path.find_last_of('/');
  if (slash == 0 || slash == std::string::npos) return;
  make_directories(path.substr(0, slash));
  mkdir(path.c_str(), S_IRWXU);
}

// Writing past this limit would kill the process with SIGXFSZ.
bool within_file_size_limit(size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

// Removes the least recently used entries, and what killed writers left, until the rest fit.
void evict(const std::string& shard, uint64_t capacity) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(shard.c_str()), closedir);
  if (!directory) return;
  std::vector<std::tuple<int64_t, int64_t, uint64_t, std::string>> files;
  uint64_t total = 0;
  while (const dirent* entry = readdir(directory.get())) {
    struct stat status {};
    if (!std::string_view(entry->d_name).starts_with(kPrefix)) continue;
    if (fstatat(dirfd(directory.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const auto size = static_cast<uint64_t>(std::max<int64_t>(status.st_size, status.st_blocks * 512));
    files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size, entry->d_name);
    total += size;
  }
  std::ranges::sort(files);
  for (const auto& [seconds, nanoseconds, size, name] : files) {
    if (total <= capacity) break;
    unlinkat(dirfd(directory.get()), name.c_str(), 0);
    total -= size;
  }
}

}  // namespace

std::string DiskCache::shard_path(const CacheKey& key) const {
  return concat(directory_, '/', to_string(key).substr(0, 2));
}

std::string DiskCache::entry_path(const CacheKey& key) const {
  return concat(shard_path(key), '/', kPrefix, to_string(key));
}

std::shared_ptr<const Kernel> DiskCache::find(const CacheKey& key) const {
  if (directory_.empty()) return nullptr;
  const File file(open(entry_path(key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (file < 0 || fstat(file, &status) != 0 || !is_ours(status)) return nullptr;
  if (static_cast<uint64_t>(status.st_size) > capacity_ / kShards) return nullptr;
  std::vector<std::byte> contents(static_cast<size_t>(status.st_size));
  if (read(file, contents.data(), contents.size()) != status.st_size) return nullptr;
  std::span<const std::byte> bytes = contents;
  const std::optional<CacheEntry> entry = decode_entry(bytes);
  if (!entry || entry->key != key) return nullptr;
  futimens(file, nullptr);
  return entry->kernel;
}

void DiskCache::insert(const CacheKey& key, const Kernel& kernel) const {
  if (directory_.empty()) return;
  const std::vector<std::byte> bytes = encode_entry(key, kernel);
  if (bytes.size() > capacity_ / kShards || !within_file_size_limit(bytes.size())) return;
  make_directories(shard_path(key));
  const std::string path = entry_path(key);
  std::string temporary = path + ".XXXXXX";
  const File file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file < 0) return;
  const bool written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (!written || rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
  evict(shard_path(key), capacity_ / kShards);
}

}  // namespace tessera::vulkan
