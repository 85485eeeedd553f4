// The ELF module, in the layout of ABI version 7, which needs no notes and no program headers.
#include "compiler/sm90/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

namespace tessera::sm90 {
namespace {

constexpr uint8_t kCudaAbi = 0x33, kCudaAbiVersion = 7;
constexpr uint32_t kToolkitVersion = 124;
// Built for and from SM90, with 64-bit addresses and the instructions that only SM90 has.
constexpr uint32_t kFlags = 0x5a0d5a;
constexpr uint32_t kInfoSection = SHT_LOPROC;
constexpr uint8_t kEntrySymbol = 0x10;
constexpr unsigned kBarrierShift = 20, kRegisterShift = 24;
// Larger parameters need the second form of their record.
constexpr uint32_t kMaxSmallParameter = 4096;

enum Section : uint16_t {
  kNames = 1,
  kStrings,
  kSymbols,
  kInfo,
  kKernelInfo,
  kConstants,
  kText,
  kSectionCount
};
enum Symbol : uint32_t { kTextSymbol = 1, kConstantsSymbol, kKernelSymbol, kSymbolCount };

enum class Attribute : uint8_t {
  max_threads = 0x05,
  parameter_bank = 0x0a,
  frame_size = 0x11,
  min_stack_size = 0x12,
  parameter = 0x17,
  parameter_size = 0x19,
  max_registers = 0x1b,
  exit_offsets = 0x1c,
  registers = 0x2f,
  workarounds = 0x36,
  api_version = 0x37,
  large_parameter = 0x45,
  moves_registers = 0x54,
};

// The contents of an .nv.info section. A record starts with its format, its attribute and 16 bits more.
class Records {
 public:
  void add_flag(Attribute attribute) { start(kEmpty, attribute, 0); }
  void add_short(Attribute attribute, uint32_t value) { start(kShort, attribute, value); }
  void add(Attribute attribute, const std::vector<uint32_t>& values) {
    start(kSized, attribute, static_cast<uint32_t>(values.size() * sizeof(uint32_t)));
    words.insert(words.end(), values.begin(), values.end());
  }

  // That word of a record that has words, else its 16 bits. Empty if there is no such record.
  std::optional<uint32_t> find(Attribute attribute, unsigned word = 0) const {
    for (size_t at = 0; at < words.size();) {
      const bool sized = (words[at] & 0xff) == kSized;
      const uint32_t value = words[at] >> 16;
      if (static_cast<Attribute>(words[at] >> 8) == attribute) return sized ? words[at + 1 + word] : value;
      at += 1 + (sized ? value / sizeof(uint32_t) : 0);
    }
    return {};
  }

  std::vector<uint32_t> words;

 private:
  static constexpr uint32_t kEmpty = 1, kShort = 3, kSized = 4;

  void start(uint32_t format, Attribute attribute, uint32_t value) {
    words.push_back(format | static_cast<uint32_t>(attribute) << 8 | value << 16);
  }
};

Records module_records(const Module& module) {
  Records records;
  records.add(Attribute::registers, {kKernelSymbol, module.registers});
  records.add(Attribute::frame_size, {kKernelSymbol, module.stack_size});
  records.add(Attribute::min_stack_size, {kKernelSymbol, module.stack_size});
  return records;
}

std::vector<uint32_t> exit_offsets(std::span<const Word> code) {
  const uint64_t exit = encode({.opcode = Opcode::exit}).low & low_mask(12);
  std::vector<uint32_t> offsets;
  for (uint32_t i = 0; i < code.size(); ++i) {
    if ((code[i].low & low_mask(12)) == exit) offsets.push_back(i * kInstructionBytes);
  }
  return offsets;
}

Records kernel_records(const Module& module) {
  const uint32_t size = module.argument_size;
  Records records;
  records.add(Attribute::api_version, {kToolkitVersion});
  if (size > kMaxSmallParameter) {
    records.add(Attribute::large_parameter, {0, 0, size});
  } else if (size > 0) {
    records.add(Attribute::parameter, {0, 0, size << 18 | 0x1f000});
  }
  records.add_short(Attribute::max_registers, kRZ);
  if (module.moves_registers) records.add_flag(Attribute::moves_registers);
  if (const auto exits = exit_offsets(module.code); !exits.empty())
    records.add(Attribute::exit_offsets, exits);
  records.add(Attribute::max_threads, {module.threads, 1, 1});
  if (size > 0) {
    records.add_short(Attribute::parameter_size, size);
    records.add(Attribute::parameter_bank, {kConstantsSymbol, size << 16 | kArgumentOffset});
  }
  records.add(Attribute::workarounds, {8});
  return records;
}

class Image {
 public:
  template <class T>
  void add(Section index, std::string_view name, Elf64_Shdr header, std::span<const T> contents) {
    header.sh_name = static_cast<uint32_t>(names.size());
    names.append(name).push_back('\0');
    header.sh_size = contents.size_bytes();
    header.sh_offset = append(contents, header.sh_addralign);
    headers[index] = header;
  }

  template <class T>
  size_t append(std::span<const T> contents, size_t alignment) {
    bytes.resize(align_up(bytes.size(), alignment));
    const size_t offset = bytes.size();
    std::ranges::copy(std::as_bytes(contents), std::back_inserter(bytes));
    return offset;
  }

  std::vector<std::byte> bytes = std::vector<std::byte>(sizeof(Elf64_Ehdr));
  std::string names = std::string("\0.shstrtab\0", 11);
  std::array<Elf64_Shdr, kSectionCount> headers{};
};

void add_symbols(Image& image, const Module& module) {
  constexpr char kStringTable[] = "\0.text.main\0.nv.constant0.main";
  constexpr uint32_t kTextName = 1, kKernelName = 7, kConstantsName = 12;
  const Elf64_Sym symbols[kSymbolCount] = {
      {},
      {kTextName, ELF64_ST_INFO(STB_LOCAL, STT_SECTION), 0, kText},
      {kConstantsName, ELF64_ST_INFO(STB_LOCAL, STT_SECTION), 0, kConstants},
      {kKernelName, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), kEntrySymbol, kText, 0,
       module.code.size() * sizeof(Word)}};
  image.add<char>(kStrings, ".strtab", {.sh_type = SHT_STRTAB, .sh_addralign = 1}, kStringTable);
  image.add<Elf64_Sym>(kSymbols, ".symtab",
                       {.sh_type = SHT_SYMTAB,
                        .sh_link = kStrings,
                        .sh_info = kKernelSymbol,
                        .sh_addralign = 8,
                        .sh_entsize = sizeof(Elf64_Sym)},
                       symbols);
}

void add_kernel(Image& image, const Module& module) {
  Elf64_Shdr info{.sh_type = kInfoSection, .sh_link = kSymbols, .sh_addralign = 4};
  image.add<uint32_t>(kInfo, ".nv.info", info, module_records(module).words);
  info.sh_flags = SHF_INFO_LINK;
  info.sh_info = kText;
  image.add<uint32_t>(kKernelInfo, ".nv.info.main", info, kernel_records(module).words);
  image.add<uint8_t>(
      kConstants, ".nv.constant0.main",
      {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_INFO_LINK, .sh_info = kText, .sh_addralign = 4},
      std::vector<uint8_t>(kArgumentOffset + module.argument_size));
  image.add<Word>(kText, ".text.main",
                  {.sh_type = SHT_PROGBITS,
                   .sh_flags = SHF_ALLOC | SHF_EXECINSTR | module.barriers << kBarrierShift,
                   .sh_link = kSymbols,
                   .sh_info = module.registers << kRegisterShift | kKernelSymbol,
                   .sh_addralign = 128},
                  module.code);
}

template <class T>
std::vector<T> read_array(std::span<const std::byte> image, size_t offset, size_t size) {
  std::vector<T> values(size / sizeof(T));
  std::memcpy(values.data(), image.subspan(offset, size).data(), size);
  return values;
}

}  // namespace

std::vector<std::byte> write_elf(const Module& module) {
  Image image;
  add_symbols(image, module);
  add_kernel(image, module);
  image.headers[kNames] = {.sh_name = 1,
                           .sh_type = SHT_STRTAB,
                           .sh_offset = image.append<char>(image.names, 1),
                           .sh_size = image.names.size(),
                           .sh_addralign = 1};
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT,
                                      kCudaAbi, kCudaAbiVersion},
                          .e_type = ET_EXEC,
                          .e_machine = EM_CUDA,
                          .e_version = kToolkitVersion,
                          .e_shoff = image.append<Elf64_Shdr>(image.headers, 8),
                          .e_flags = kFlags,
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_phentsize = sizeof(Elf64_Phdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = kSectionCount,
                          .e_shstrndx = kNames};
  std::memcpy(image.bytes.data(), &header, sizeof header);
  return std::move(image.bytes);
}

Module read_elf(std::span<const std::byte> image) {
  const Elf64_Ehdr header = read_array<Elf64_Ehdr>(image, 0, sizeof(Elf64_Ehdr))[0];
  const auto sections = read_array<Elf64_Shdr>(image, header.e_shoff, kSectionCount * sizeof(Elf64_Shdr));
  auto records = [&](Section index) {
    return Records{read_array<uint32_t>(image, sections[index].sh_offset, sections[index].sh_size)};
  };
  const Records of_module = records(kInfo), of_kernel = records(kKernelInfo);
  return {.code = read_array<Word>(image, sections[kText].sh_offset, sections[kText].sh_size),
          .registers = of_module.find(Attribute::registers, 1).value_or(0),
          .stack_size = of_module.find(Attribute::frame_size, 1).value_or(0),
          .barriers = static_cast<uint32_t>(sections[kText].sh_flags >> kBarrierShift),
          .argument_size = of_kernel.find(Attribute::parameter_size).value_or(0),
          .threads = of_kernel.find(Attribute::max_threads).value_or(0),
          .moves_registers = of_kernel.find(Attribute::moves_registers).has_value()};
}

}  // namespace tessera::sm90
