// Reads and writes whole files. Both throw std::system_error, whose message names the file and the cause.
#pragma once

#include <string>
#include <string_view>

namespace tessera {

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view contents);
// One write, so that lines from several processes don't mix.
void append_to_file(const std::string& path, std::string_view contents);

}  // namespace tessera
