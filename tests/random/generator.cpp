// A grammar of patterns, in which $X stands for an expansion of X. To be defined everywhere:
//  - floats hold small integers, so that every operation on them is exact;
//  - shared memory is written only between two barriers, and those stand in uniform control flow;
//  - subgroup operations stay out of switches, where even maximal reconvergence leaves a choice.
#include "random/generator.h"

#include <algorithm>
#include <bit>
#include <random>
#include <span>
#include <vector>

#include "util/text.h"

namespace tessera::random {
namespace {

using Patterns = std::vector<std::string_view>;

// A type of expression. Its variables are called by the letter in lower case and a number.
struct Kind {
  char letter;
  std::string_view type;
  std::string_view from_word;  // The first value, from the input word x.
  std::string_view to_word;    // What is output of the variable x.
  Patterns leaves;
  Patterns operations;
  Patterns across_lanes;
};

// clang-format off
// $C is a constant, $S a shift count and $I an index into the input. G is uniform across the workgroup.
std::vector<Kind> kinds() {
  return {
    {'U', "uint", "x", "x",
     {"$C", "$G", "INDEX", "LOCAL", "gl_LocalInvocationID.x", "gl_LocalInvocationID.y"},
     {"($U + $U)", "($U + $C)", "($U - $U)", "($U * $U)", "($U * $C + $U)", "($U & $U)", "($U | $U)", "($U ^ $U)", "(~$U)",
      "($U & $C)", "($U << $S)", "($U >> $S)", "uint(int($U) >> $S)", "min($U, $U)", "uint(max(int($U), int($U)))",
      "($U / ($U | 1u))", "($U % ($C | 1u))", "($U / ($G | 1u))", "uint(int($U) / int(($U & 127u) + 1u))",
      "uint(bitCount($U))", "uint(findMSB($U))", "uint(findLSB($U))", "bitfieldReverse($U)", "uint(abs(int($U) >> 1))",
      "bitfieldExtract($U, int($S & 15u), int($S & 15u))", "uint(bitfieldExtract(int($U), 3, 9))",
      "bitfieldInsert($U, $U, int($S & 15u), 7)", "($B ? $U : $U)", "mix($U, $U, $B)", "uint($B)",
      "uint($L)", "uint($L >> 32)", "uint($H)", "uint(int16_t($H))", "uint($Y)", "uint(int8_t($Y))",
      "uint(int($F))", "uint(int($D))", "uint(int($E))", "$V.y", "$V[$U & 3u]", "pack32(u8vec4($Y, $Y, $Y, $Y))",
      "words[$I]", "words[$I]", "words[$I]", "tile[$I % TILE]", "tile[$I % TILE]", "cells[$U % CELLS]", "cells[$C % CELLS]",
      "OWN($U)", "OWN($C)", "COLUMN($G)", "kTable[$U & 7u]"},
     {"subgroupAdd($U)", "subgroupMin($U)", "subgroupXor($U)", "uint(subgroupMax(int($U)))", "subgroupInclusiveAdd($U)",
      "subgroupExclusiveAdd($U)", "subgroupExclusiveOr($U)", "subgroupClusteredAdd($U, 4)", "subgroupBroadcastFirst($U)",
      "subgroupBallot($B).x", "subgroupBallotBitCount(subgroupBallot($B))",
      "subgroupBallotExclusiveBitCount(subgroupBallot($B))", "shuffle($U, $U)", "shuffle($U, $G)", "shuffle_xor($U, $S)",
      "gl_SubgroupInvocationID", "gl_SubgroupID"}},
    {'G', "uint", "x", "x",
     {"$C", "pushed.x", "pushed.y", "pushed.w", "gl_WorkGroupID.x"},
     {"($G + $G)", "($G * $G)", "($G ^ $G)", "($G >> ($G & 31u))", "min($G, $G)", "($G % 5u)", "words[$G & 4095u]",
      "($G < $G ? $G : $G)", "uint(uint64_t($G) * $G >> 32)"}},
    {'B', "bool", "(x & 1u) != 0u", "uint(x)",
     {"(LOCAL < $C)", "((INDEX & $C) == 0u)", "(($G & 1u) == 0u)"},
     {"($U < $U)", "(($U & 3u) == 0u)", "(($U & 3u) != ($U & 3u))", "(int($U) >= int($U))", "($G > $G)", "($L < $L)",
      "(int64_t($L) <= int64_t($L))", "($H > $H)", "(int8_t($Y) < int8_t($Y))", "($F < $F)", "($F == $F)", "($D >= $D)",
      "($E > $E)", "(!$B)", "($B && $B)", "($B || $B)", "($B != $B)", "mix($B, $B, $B)", "any(lessThan($V, $V))"},
     {"subgroupAny($B)", "subgroupAll($B)", "subgroupElect()", "subgroupAllEqual($U & 1u)", "subgroupXor($B)"}},
    {'L', "uint64_t", "uint64_t(x) * 0x9e3779b97f4a7c15ul", "uint(x) ^ uint(x >> 32)",
     {"uint64_t($G)", "0x123456789abcdeful"},
     {"($L + $L)", "($L - $L)", "($L * $L)", "($L ^ $L)", "($L & $L)", "($L << ($U & 63u))", "($L >> ($C & 63u))",
      "uint64_t(int64_t($L) >> ($U & 63u))", "max($L, $L)", "uint64_t($U)", "uint64_t(int($U))", "pack64(uvec2($U, $U))",
      "(uint64_t($U) * uint64_t($U))", "($B ? $L : $L)", "longs[$I / 2u]", "($L / ($L >> $S | 1ul))"},
     {"subgroupAdd($L)", "subgroupBroadcastFirst($L)", "subgroupInclusiveMax($L)"}},
    {'H', "uint16_t", "uint16_t(x)", "uint(x)",
     {"uint16_t($C)"},
     {"($H + $H)", "($H * $H)", "($H - $H)", "($H >> ($S & 15u))", "($H << ($S & 15u))", "min($H, $H)",
      "uint16_t(int16_t($H) >> ($S & 15u))", "uint16_t($U)", "uint16_t(int8_t($Y))", "($B ? $H : $H)", "halves[$I]"},
     {"subgroupMin($H)", "subgroupInclusiveAdd($H)"}},
    {'Y', "uint8_t", "uint8_t(x)", "uint(x)",
     {"uint8_t($C)"},
     {"($Y + $Y)", "($Y * $Y)", "(~$Y)", "($Y >> ($S & 7u))", "uint8_t(max(int8_t($Y), int8_t($Y)))", "uint8_t($U)",
      "unpack8($U).z", "($B ? $Y : $Y)", "bytes[$I]", "($Y / ($Y | uint8_t(1)))"},
     {"subgroupAdd($Y)"}},
    {'F', "float", "float(int(x) >> 22)", "uint(int(x))",
     {"3.0", "(-17.0)", "float($G & 255u)"},
     {"clamp($F * $F + $F, -999.0, 999.0)", "floor(($F + $F) * 0.5)", "trunc(($F - $F) * 0.5)", "max($F, $F)", "abs($F)", "(-$F)",
      "float(int($U) >> 22)", "float($Y)", "float($D)", "float($E)", "($B ? $F : $F)", "sign($F)",
      "roundEven(fma($F, $F, $F) * 0.00048828125)"},
     {"subgroupMax($F)", "floor(subgroupAdd($F) * 0.0078125)"}},
    {'D', "double", "double(int(x) >> 22)", "uint(int(x))",
     {"5.0lf"},
     {"clamp($D * $D - $D, -999.0lf, 999.0lf)", "ceil(($D + $D) * 0.5lf)", "min($D, $D)", "(-abs($D))", "double($F)",
      "double($U >> 23)", "double(int64_t($L) >> 54)", "($B ? $D : $D)"},
     {"subgroupMin($D)"}},
    {'E', "float16_t", "float16_t(int(x) >> 27)", "uint(int(x))",
     {"2.0hf"},
     {"clamp($E * $E + $E, -31.0hf, 31.0hf)", "floor(($E - $E) * 0.5hf)", "min($E, $E)", "(-$E)", "float16_t(int($U) >> 27)",
      "float16_t(trunc($F * 0.015625))", "($B ? $E : $E)", "floor((f16vec2($E, $E) * f16vec2($E, $E) * 0.015625hf)[$U & 1u])"},
     {"subgroupMax($E)"}},
    {'V', "uvec4", "x * uvec4(1, 3, 5, 7)", "x.x + 3u * x.y + 5u * x.z + 7u * x.w",
     {"pushed", "uvec4($C)"},
     {"($V + $V)", "($V * $U)", "($V ^ $V.wxyz)", "$V.yyxw", "uvec4($U, $U, $V.zx)", "quads[$I / 4u]", "quads[$I & 1023u]",
      "mix($V, $V, lessThan($V, $V))"},
     {"subgroupAdd($V)"}},
  };
}

constexpr std::string_view kIndices[] = {
    "INDEX", "(INDEX + ($G & 1023u))", "(LOCAL * 2u + 1u)", "(INDEX * 3u + 2u)", "(INDEX * 4u)", "(INDEX / 4u)",
    "(LOCAL % 16u)", "(LOCAL / 16u * 40u + LOCAL % 16u)", "(4095u - INDEX)", "($G & 4095u)", "($U & 4095u)", "(LOCAL ^ 5u)"};

constexpr std::string_view kStores[] = {
    "OWN($U) = $U;", "OWN($C) += $U;", "COLUMN($G) = $U;", "COLUMN($C) ^= $U;", "cells[$U % CELLS] = $U;",
    "cells[$C % CELLS] += $U;", "atomicAdd(results[$U & 7u], $U);", "atomicMax(results[8u + ($G & 7u)], $U);",
    "atomicAdd(total, $U);"};

constexpr std::string_view kPrelude = R"(
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer Bytes { uint8_t bytes[]; };
layout(binding = 0) readonly buffer Halves { uint16_t halves[]; };
layout(binding = 0) readonly buffer Longs { uint64_t longs[]; };
layout(binding = 0) readonly buffer Quads { uvec4 quads[]; };
layout(binding = 1) buffer Results { uint results[]; };
layout(push_constant) uniform Pushed { uvec4 pushed; };
#define LOCAL gl_LocalInvocationIndex
#define INDEX (gl_WorkGroupID.x * TILE + LOCAL)
#define OWN(i) results[16u + INDEX * 8u + ((i) & 7u)]
#define COLUMN(i) results[16u + (8u + ((i) & 7u)) * 3u * TILE + INDEX]
const uint kTable[8] = {3u, 1u, 4u, 15u, 92u, 65u, 35u, 897u};
shared uint tile[TILE];
shared uint total;
uint cells[CELLS];
uint if_active(uint lane, uint value) { return subgroupBallotBitExtract(subgroupBallot(true), lane) ? value : 7u; }
uint shuffle(uint x, uint lane) { lane %= gl_SubgroupSize; return if_active(lane, subgroupShuffle(x, lane)); }
uint shuffle_xor(uint x, uint mask) {
  mask %= gl_SubgroupSize;
  return if_active(gl_SubgroupInvocationID ^ mask, subgroupShuffleXor(x, mask));
}
)";
// clang-format on

std::string reducible(std::string_view simpler, std::string_view text) {
  return concat(kOpen, simpler, kOr, text, kClose);
}

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed), kinds_(kinds()), uses_subgroups_(below(3) != 0) {
    const uint32_t most = 2 << below(5);
    for (const Kind& kind : kinds_)
      counts_.push_back(1 + below(kind.letter == 'U' ? 2 * most : below(3) ? 2 : most / 2));
  }

  RandomShader run(uint32_t min_subgroup_size, uint32_t max_subgroup_size) {
    const uint32_t subgroup_size = min_subgroup_size
                                   << below(std::bit_width(max_subgroup_size / min_subgroup_size));
    const uint32_t height = below(4) == 0 ? 2 + below(3) : 1;
    const uint32_t width = below(3) == 0 ? 1 + below(50) : (height > 1 ? 4 : 16) << below(4);
    std::string source =
        concat("layout(local_size_x = ", width, ", local_size_y = ", height, ") in;\n#define TILE ",
               width * height, "u\n#define CELLS ", 1 + below(9), 'u', kPrelude);
    source += variables();
    for (uint32_t count = below(3); functions_ < count; ++functions_) {
      const std::string body = statements({.may_return = true}, 1 + below(4), 2);
      source += concat("void function", functions_, "() {\n", body, "}\n");
    }
    source += "void main() [[maximally_reconverges]] {\nstart();\n";
    source += reducible("", statements({.uniform = true}, 2 + below(8), 4));
    source += reducible("", "barrier();\nu0 += total;\nbarrier();\n");
    source += reducible("", statements({.may_finish = true}, below(5), 3));
    return {source + "finish();\n}\n", width * height, subgroup_size};
  }

 private:
  struct Context {
    bool uniform = false;  // The whole workgroup is here, and none of it may leave.
    bool in_switch = false;
    bool may_break = false;
    bool may_continue = false;
    bool may_return = false;
    bool may_finish = false;
    bool in_uniform_loop = false;
  };

  uint32_t below(size_t bound) { return random_() % bound; }
  std::string_view one_of(std::span<const std::string_view> patterns) {
    return patterns[below(patterns.size())];
  }
  static std::string variable(const Kind& kind, uint32_t number) {
    return concat(char(kind.letter | 0x20), number);
  }
  std::string any_variable(const Kind& kind) { return variable(kind, below(counts_[&kind - kinds_.data()])); }

  std::string variables() {
    std::string declarations, start, finish;
    for (size_t k = 0; k < kinds_.size(); ++k) {
      const Kind& kind = kinds_[k];
      declarations +=
          concat(kind.type, " make", kind.letter, "(uint x) { return ", kind.from_word, "; }\nuint fold",
                 kind.letter, '(', kind.type, " x) { return ", kind.to_word, "; }\n");
      for (uint32_t number = 0; number < counts_[k]; ++number) {
        const std::string name = variable(kind, number);
        const std::string_view place = kind.letter == 'G' || below(4) == 0 ? "gl_WorkGroupID.x" : "INDEX";
        declarations += concat(kind.type, ' ', name, ";\n");
        start += concat(name, " = make", kind.letter, '(',
                        reducible("1u", concat("words[", place, " + ", below(2048), "u]")), ");\n");
        finish += reducible("", concat("hash = hash * 33u + fold", kind.letter, '(', name, ");\n"));
      }
    }
    return concat(declarations, "void start() {\n", start,
                  "for (uint i = 0u; i < CELLS; ++i) cells[i] = i;\ntile[LOCAL] = INDEX;\nif (LOCAL == 0u) "
                  "total = 0u;\n"
                  "barrier();\n}\nvoid finish() {\nuint hash = 0u;\n",
                  finish, reducible("", "for (uint i = 0u; i < CELLS; ++i) hash = hash * 33u + cells[i];\n"),
                  "OWN(0u) += hash;\n}\n");
  }

  std::string constant() {
    static constexpr uint32_t kTelling[] = {0,  1,  2,  3,   4,   7,      8,          15,
                                            16, 31, 32, 255, 256, 0xffff, 0x80000000, 0xffffffff};
    return concat(below(4) != 0 ? kTelling[below(std::size(kTelling))] : below(UINT32_MAX), 'u');
  }

  std::string expression(char letter, uint32_t depth) {
    if (letter == 'C') return constant();
    if (letter == 'S') return below(3) != 0 ? concat(below(32), 'u') : expand("($U & 31u)", depth);
    if (letter == 'I') return expand(one_of(kIndices), depth);
    if (letter == 'U' && loops_ != 0 && below(6) == 0) return concat('i', below(loops_));
    const Kind& kind =
        *std::find_if(kinds_.begin(), kinds_.end(), [&](const Kind& k) { return k.letter == letter; });
    if (depth == 0 || below(4) == 0)
      return below(4) != 0 ? any_variable(kind) : expand(one_of(kind.leaves), 0);
    const bool crosses = uses_subgroups_ && !in_switch_ && !kind.across_lanes.empty() && below(6) == 0;
    const std::string simpler = any_variable(kind);
    return reducible(simpler, expand(one_of(crosses ? kind.across_lanes : kind.operations), depth - 1));
  }

  std::string expand(std::string_view pattern, uint32_t depth) {
    std::string text;
    for (size_t i = 0; i < pattern.size(); ++i) {
      text += pattern[i] == '$' ? expression(pattern[++i], depth) : std::string(1, pattern[i]);
    }
    return text;
  }

  std::string statements(const Context& context, uint32_t count, uint32_t depth) {
    std::string text;
    for (uint32_t i = 0; i < count; ++i) {
      in_switch_ = context.in_switch;
      text += reducible("", statement(context, depth) + '\n');
    }
    return text;
  }

  std::string block(const Context& context, uint32_t depth) {
    std::string text = "{\n" + statements(context, 1 + below(4), depth - 1);
    if (below(3) == 0) text += reducible("", jump(context) + '\n');
    return text + '}';
  }

  std::string jump(const Context& context) {
    if (context.may_break && below(2) == 0) return "break;";
    if (context.may_continue && below(2) == 0) return "continue;";
    if (context.may_finish && below(3) == 0) return "{ finish(); return; }";
    return context.may_return && below(2) == 0 ? "return;" : ";";
  }

  static Context divergent(Context context) {
    if (context.in_uniform_loop) context.may_break = context.may_continue = false;
    context.uniform = context.in_uniform_loop = false;
    return context;
  }

  std::string statement(const Context& context, uint32_t depth) {
    switch (below(depth > 0 ? 16 : 11)) {
      case 0:
      case 1: return expand(one_of(kStores), 2);
      case 2:
        if (!context.uniform) break;
        return expand("{ uint next = $U; barrier(); tile[TILE - 1u - LOCAL] = next; barrier(); }", 2);
      case 3:
        if (functions_ == 0 || context.in_switch) break;
        return concat("function", below(functions_), "();");
      case 4: {
        const std::string condition = expand(context.uniform ? "if (($G & 3u) == 0u) " : "if ($B) ", 2);
        return condition + jump(context);
      }
      case 11:
      case 12: return branch(context, depth);
      case 13:
      case 14: return loop(context, depth);
      case 15: return below(2) == 0 ? choice(context, depth) : branch(context, depth);
      default: break;
    }
    const Kind* kind = &kinds_[below(2) == 0 ? 0 : below(kinds_.size())];
    if (kind->letter == 'G' && !context.uniform) kind = kinds_.data();
    const std::string target = any_variable(*kind);
    const bool accumulates = kind->letter == 'U' && below(2) == 0;
    return concat(target, accumulates ? " += " : " = ", expression(kind->letter, 1 + below(3)), ';');
  }

  std::string branch(const Context& context, uint32_t depth) {
    const bool uniform = below(3) == 0;
    const Context inside = uniform ? context : divergent(context);
    std::string text = expand(uniform ? "if (($G & 3u) != 0u) " : "if ($B) ", 2);
    text += block(inside, depth);
    return below(2) == 0 ? text : text + reducible("", " else " + block(inside, depth));
  }

  std::string loop(const Context& context, uint32_t depth) {
    static constexpr std::string_view kTrips[] = {"3u", "($G & 3u)", "($G & 3u) + 1u", "($U & 3u)",
                                                  "LOCAL % 4u"};
    const uint32_t which = below(std::size(kTrips));
    Context inside = which < 3 && below(2) == 0 ? context : divergent(context);
    inside.may_break = inside.may_continue = true;
    inside.in_uniform_loop = inside.uniform;
    const std::string counter = concat('i', loops_);
    const std::string trips = expand(kTrips[which], 1);
    ++loops_;
    const std::string body = block(inside, depth);
    --loops_;
    if (below(4) == 0)
      return concat("{ uint ", counter, " = 0u; do ", body, " while (++", counter, " < ", trips, "); }");
    return concat(below(2) == 0 ? "[[dont_unroll]] " : "", "for (uint ", counter, " = 0u; ", counter, " < ",
                  trips, "; ++", counter, ") ", body);
  }

  std::string choice(const Context& context, uint32_t depth) {
    Context inside = divergent(context);
    inside.in_switch = inside.may_break = true;
    std::string text = expand("switch ($U & 7u) {\n", 1);
    for (uint32_t label = below(2); label < 6; label += 1 + below(3)) {
      text += concat("case ", label, "u: ", block(inside, depth));
      text += below(3) != 0 ? " break;\n" : "\n";
    }
    return text + (below(2) == 0 ? "}" : concat("default: ", block(inside, depth), "\n}"));
  }

  std::mt19937 random_;
  std::vector<Kind> kinds_;
  std::vector<uint32_t> counts_;  // Of each kind's variables.
  bool uses_subgroups_;
  bool in_switch_ = false;
  uint32_t functions_ = 0;
  uint32_t loops_ = 0;
};

}  // namespace

RandomShader generate(uint32_t seed, uint32_t min_subgroup_size, uint32_t max_subgroup_size) {
  return Generator(seed).run(min_subgroup_size, max_subgroup_size);
}

}  // namespace tessera::random
