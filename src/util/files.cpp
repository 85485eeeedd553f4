// Whole files through stdio, which unlike iostreams says why it failed.
#include "util/files.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace tessera {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void fail(const std::string& path) {
  throw std::system_error(errno, std::generic_category(), path);
}

void put(const std::string& path, std::string_view contents, const char* mode) {
  const File file(std::fopen(path.c_str(), mode));
  if (!file || std::setvbuf(file.get(), nullptr, _IONBF, 0) != 0) fail(path);
  if (std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size()) fail(path);
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail(path);
  std::string contents;
  char chunk[4096];
  while (const size_t count = std::fread(chunk, 1, sizeof chunk, file.get())) contents.append(chunk, count);
  if (std::ferror(file.get())) fail(path);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) { put(path, contents, "wbe"); }
void append_to_file(const std::string& path, std::string_view contents) { put(path, contents, "abe"); }

}  // namespace tessera
