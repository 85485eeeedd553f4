#include "device/settings.h"

#include <gtest/gtest.h>

#include <map>

namespace tessera::device {
namespace {

Settings parse(const std::map<std::string, std::string>& environment) {
  return parse_settings(
      [&](const char* name) { return environment.contains(name) ? environment.at(name).c_str() : nullptr; });
}

TEST(Settings, CaseAndSpacesDoNotMatter) {
  const Settings settings = parse({{"TESSERA_DEVICE", " CPU "},
                                   {"TESSERA_CPU_ISA", "Avx2\r\n"},
                                   {"TESSERA_THREADS", " 3"},
                                   {"TESSERA_SUBGROUP_SIZE", "64 "},
                                   {"TESSERA_CHECK", "1"},
                                   {"TESSERA_DEBUG", "IR, ,spill "}});
  EXPECT_TRUE(settings.messages.empty());
  EXPECT_TRUE(settings.show_cpu && !settings.show_hopper && settings.check);
  EXPECT_EQ(settings.cpu_isa, Isa::avx2);
  EXPECT_EQ(settings.threads, 3);
  EXPECT_EQ(settings.subgroup_size, 64);
  EXPECT_TRUE(settings.debug.ir && settings.debug.spill && !settings.debug.validate);
}

TEST(Settings, ABadValueIsNamedAndIgnored) {
  for (const char* value : {"0", "24", "256", "-8", "32x", "99999999999"}) {
    const Settings settings = parse({{"TESSERA_SUBGROUP_SIZE", value}});
    EXPECT_FALSE(settings.subgroup_size);
    const std::string expected =
        "TESSERA_SUBGROUP_SIZE: ignoring '" + std::string(value) + "'; it takes 4, 8, 16, 32, 64 or 128";
    EXPECT_EQ(settings.messages, std::vector{expected});
  }
}

TEST(Settings, AnUnknownSwitchBringsTheList) {
  const Settings settings = parse({{"TESSERA_DEBUG", "asm,bogus"}});
  EXPECT_TRUE(settings.debug.assembly);
  ASSERT_EQ(settings.messages.size(), 2);
  EXPECT_NE(settings.messages[0].find("bogus"), std::string::npos);
  for (const DebugSwitch& entry : debug_switches())
    EXPECT_NE(settings.messages[1].find(entry.name), std::string::npos);
}

TEST(Settings, CacheDirectory) {
  EXPECT_EQ(parse({}).cache_directory, "");
  EXPECT_EQ(parse({{"HOME", "/h"}, {"XDG_CACHE_HOME", "relative"}}).cache_directory, "/h/.cache/tessera");
  EXPECT_EQ(parse({{"HOME", "/h"}, {"XDG_CACHE_HOME", "/x"}}).cache_directory, "/x/tessera");
  EXPECT_EQ(parse({{"HOME", "/h"}, {"TESSERA_CACHE", "/My Cache"}}).cache_directory, "/My Cache");
  EXPECT_EQ(parse({{"HOME", "/h"}, {"TESSERA_CACHE", "0"}}).cache_directory, "");
}

}  // namespace
}  // namespace tessera::device
