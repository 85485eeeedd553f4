// Asks the processor which back end it can run.
#include "tessera/target.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tessera {
namespace {

#if defined(__x86_64__)

struct Leaf {
  explicit Leaf(unsigned leaf, unsigned subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// The register state that the operating system saves.
unsigned saved_state() {
  unsigned low, high;
  __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

Target detect() {
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  Leaf basic(1), extended(7), extended1(7, 1);
  bool avx2 = has_all(basic.ecx, bit_OSXSAVE | bit_FMA | bit_F16C | bit_POPCNT) &&
              has_all(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2) &&
              has_all(Leaf(0x80000001).ecx, bit_LZCNT) && has_all(saved_state(), kYmmState);
  if (!avx2) return {};

  Target target;
  bool avx512 =
      has_all(extended.ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL) &&
      has_all(saved_state(), kZmmState);
  target.isa = avx512 ? Isa::avx512 : Isa::avx2;
  if (avx512 && has_all(extended.ecx, bit_AVX512VNNI)) target.extensions |= kVnni;
  if (avx512 && has_all(extended1.eax, bit_AVX512BF16)) target.extensions |= kBf16;
  if (avx512 && has_all(extended.ecx, bit_AVX512VBMI)) target.extensions |= kVbmi;
  return target;
}

#else

Target detect() { return {}; }

#endif

}  // namespace

Target host_target() { return detect(); }

}  // namespace tessera
