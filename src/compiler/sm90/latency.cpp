// The figures are the least distances seen in ptxas 13.0's code for random dependent chains on sm_90a. They
// agree with the Ampere tables in Mesa's NAK, which supply the cases that those chains did not reach.
#include "compiler/sm90/latency.h"

#include <algorithm>

namespace tessera::sm90 {
namespace {

bool is_fma(Unit unit) { return unit == Unit::fma || unit == Unit::wide; }
bool is_alu(Unit unit) { return unit == Unit::alu || unit == Unit::vote; }
bool is_uniform_move(Unit unit) { return unit == Unit::uniform_move || unit == Unit::vote_uniform; }
bool is_variable(Unit unit) { return unit >= Unit::group_mma; }

// Cycles until the result is in the register file, where any unit can read it.
unsigned write_back(Timing writer) {
  switch (writer.unit) {
    case Unit::mma: return writer.deep ? 24 : 16;
    case Unit::fp64: return 10;
    case Unit::clock: return 8;
    default: return 5;
  }
}

unsigned gpr_latency(Timing writer, Unit reader) {
  const unsigned latency = write_back(writer);
  if (writer.unit == Unit::mma) return latency - (reader == Unit::slow ? 2 : reader == Unit::memory ? 1 : 0);
  switch (reader) {
    case Unit::mma:
    case Unit::group_mma: return std::max(latency + 1, 7U);
    case Unit::fp64: return writer.unit == Unit::fp64 ? 8 : std::max(latency, 6U);
    case Unit::slow: return latency - 1;
    case Unit::wide:
      if (writer.unit == Unit::wide) return 6;
      break;
    default: break;
  }
  // A unit forwards its results to itself.
  const bool same_unit = (is_alu(writer.unit) && is_alu(reader)) || (is_fma(writer.unit) && is_fma(reader)) ||
                         (writer.unit == reader && (reader == Unit::half || reader == Unit::half_alu));
  return same_unit ? 4 : latency;
}

unsigned predicate_latency(Timing writer, Unit reader) {
  if (reader != Unit::alu && !is_fma(reader)) return guard_after_write(Kind::predicate, writer);
  if (writer.unit == Unit::fp64) return 6;
  return is_alu(writer.unit) && reader == Unit::alu ? 4 : 5;
}

unsigned ugpr_latency(Unit writer, Unit reader) {
  if (writer == Unit::to_uniform) return 13;
  if (is_uniform_move(writer)) return reader == Unit::group_mma || reader == Unit::control ? 3 : 2;
  if (reader == Unit::uniform) return 4;
  if (is_uniform_move(reader)) return 7;
  return reader >= Unit::control || reader == Unit::fp64 ? 10 : 6;
}

}  // namespace

Timing::Timing(Opcode opcode, Modifiers modifiers)
    : unit(info(opcode).unit), deep(unit == Unit::mma && modifiers.has(Flag::deep)) {}

unsigned read_after_write(Kind file, Timing writer, Timing reader) {
  if (is_variable(writer.unit)) return 1;
  switch (file) {
    case Kind::gpr: return gpr_latency(writer, reader.unit);
    case Kind::ugpr: return ugpr_latency(writer.unit, reader.unit);
    case Kind::predicate: return predicate_latency(writer, reader.unit);
    default: return reader.unit == Unit::uniform ? 4 : reader.unit == Unit::alu ? 6 : 11;
  }
}

unsigned guard_after_write(Kind file, Timing writer) {
  if (is_variable(writer.unit)) return 1;
  return file == Kind::upredicate ? 11 : writer.unit == Unit::fp64 ? 14 : 13;
}

// Guarded instructions need more than others, because a reader may then see the first result; these figures
// cover both.
unsigned write_after_write(Kind file, Timing first, Timing second) {
  if (is_variable(first.unit)) return 1;
  switch (file) {
    case Kind::gpr:
      if (is_variable(second.unit)) return write_back(first) + 1 - (first.unit == Unit::mma ? 2 : 0);
      return write_back(first) - (second.unit == Unit::wide ? 2 : 4);
    case Kind::predicate:
      if (is_variable(second.unit)) return 13;
      return second.unit == Unit::half_alu || second.unit == Unit::fp64 ? 10
             : first.unit == Unit::fp64                                 ? 2
                                                                        : 1;
    default:
      if (first.unit == second.unit) return 1;
      if (first.unit == Unit::to_uniform) return 13;
      if (is_variable(second.unit)) return 11;
      return first.unit == Unit::uniform ? 7 : second.unit == Unit::to_uniform ? 4 : 1;
  }
}

unsigned write_after_read(Kind file, Timing reader, Timing writer) {
  if (file == Kind::gpr) {
    // The deep multiply collects its operands in two goes.
    if (reader.deep) return writer.unit == Unit::mma ? 1 : 7;
    return !is_variable(reader.unit) && (writer.unit == Unit::mma || is_variable(writer.unit)) ? 2 : 1;
  }
  return file != Kind::predicate && reader.unit == Unit::uniform && is_uniform_move(writer.unit) ? 3 : 1;
}

unsigned longest_after_write(Kind file, Timing writer) {
  if (is_variable(writer.unit)) return kScoreboardLatency;
  if (file != Kind::gpr) return writer.unit == Unit::fp64 ? 14 : 13;
  return writer.unit == Unit::mma ? write_back(writer) : std::max(write_back(writer) + 1, 7U);
}

unsigned typical_latency(Opcode opcode) {
  const OpcodeInfo& row = info(opcode);
  if (row.result_count > 0 && row.forms[0].slots[0].kind == Kind::predicate && !row.uses_scoreboards())
    return 13;
  switch (row.unit) {
    case Unit::memory: return (row.effects & kReadsGlobal) != 0 && row.result_count > 0 ? 400 : 30;
    case Unit::slow:
      return opcode == Opcode::s2r || opcode == Opcode::s2ur || opcode == Opcode::ldc ? 30 : 20;
    case Unit::mma: return 24;
    case Unit::to_uniform: return 13;
    case Unit::fp64: return 9;
    case Unit::uniform: return 6;
    case Unit::uniform_move: return 2;
    default: return 5;
  }
}

unsigned issue_interval(Opcode opcode) {
  switch (info(opcode).unit) {
    case Unit::fma: return opcode == Opcode::imad || opcode == Opcode::idp4a ? 2 : 1;
    case Unit::wide:
    case Unit::memory: return 4;
    case Unit::slow:
    case Unit::mma: return 8;
    default: return 2;
  }
}

}  // namespace tessera::sm90
