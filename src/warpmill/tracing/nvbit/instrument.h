// Splits a function into segments, injects a call at the head of each, and lists its code.
//
// The listing `code-<number of the function's first instruction>` has a line per instruction:
// offset, what starts here (0 nothing, 1 a segment, 2 a basic block too), bytes a lane, control
// bits, recorded values, SASS.
#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "channel.h"
#include "cubin.h"
#include "nvbit.h"
#include "operands.h"
#include "output.h"
#include "record.h"

namespace warpmill {

// After these, the lanes that go on together may not be those that came.
inline bool regroups_lanes(Instr* instr) {
  static const auto* opcodes = new std::set<std::string>{
      "BAR", "BPT",  "BRA", "BREAK", "BRX", "BRXU",     "BSYNC",         "CALL",        "EXIT",
      "JMP", "JMXU", "JMX", "KILL",  "RET", "WARPSYNC", "ENDCOLLECTIVE", "UCGABAR_WAIT"};
  return opcodes->count(instr->getOpcodeShort());
}

// Whether it can see what another thread, kernel or the host writes while it runs.
inline bool can_poll(Instr* instr) {
  const char* const opcode = instr->getOpcode();
  return (starts_with(opcode, "LD") && strstr(opcode, ".STRONG")) || starts_with(opcode, "ATOM") ||
         starts_with(opcode, "SYNCS.PHASECHK");
}

// As an argument of the last call: a predicate operand's value, and whether it is negated.
inline void pass_test(Instr* instr, const InstrType::operand_t* test) {
  if (!test) {
    nvbit_add_call_arg_const_val32(instr, 1);
  } else if (test->type == OperandType::UPRED) {
    nvbit_add_call_arg_upred_val_at(instr, test->u.pred.num);
  } else {
    nvbit_add_call_arg_pred_val_at(instr, test->u.pred.num);
  }
  nvbit_add_call_arg_const_val32(instr, test && (test->str[0] == '!' || test->is_not));
}

// As arguments of the last call: `count` registers from the `first`, then zeros up to `room`.
inline void pass_registers(Instr* instr, const Operands& operands, int first, int count, int room) {
  for (int i = first; i < first + room; ++i) {
    if (i >= first + count || i >= int(operands.registers.size())) {
      nvbit_add_call_arg_const_val32(instr, 0);
    } else if (operands.registers[i].uniform) {
      nvbit_add_call_arg_ureg_val(instr, operands.registers[i].number);
    } else {
      nvbit_add_call_arg_reg_val(instr, operands.registers[i].number);
    }
  }
}

// Every injected function starts with these arguments.
inline void call(Instr* instr, const char* function, uint64_t state, uint64_t site) {
  nvbit_insert_call(instr, function, IPOINT_BEFORE);
  nvbit_add_call_arg_const_val64(instr, state);
  nvbit_add_call_arg_launch_val64(instr, 0);
  nvbit_add_call_arg_guard_pred_val(instr);
  nvbit_add_call_arg_const_val64(instr, site);
}

inline void inject_record(Instr* instr, const Operands& operands, uint64_t site, uint64_t ring) {
  if (!operands.registers.empty()) {
    site |= operands.registers.size() << kSiteRegistersShift;
    site |= operands.addresses ? kSiteHasAddress : 0;
    if (operands.rank) site |= uint64_t(1 + operands.second_group) << kSiteTensorMapShift;
    call(instr, "warpmill_operands", ring, site);
    if (operands.addresses) {
      nvbit_add_call_arg_mref_addr64(instr, 0);
    } else {
      nvbit_add_call_arg_const_val64(instr, 0);
    }
    pass_registers(instr, operands, 0, kMaxRegisters, kMaxRegisters);
  } else if (operands.addresses > 0) {
    call(instr, operands.addresses == 1 ? "warpmill_access" : "warpmill_copy", ring, site);
    for (int i = 0; i < operands.addresses; ++i) nvbit_add_call_arg_mref_addr64(instr, i);
    if (operands.addresses > 1) pass_test(instr, operands.test);
  } else if (operands.test) {
    call(instr, "warpmill_exit", ring, site);
    pass_test(instr, operands.test);
  } else {
    call(instr, "warpmill_step", ring, site);
  }
}

// Does nothing unless the instruction may reach global memory.
inline void inject_touch(Instr* instr, const Operands& operands, uint64_t log) {
  using Space = InstrType::MemorySpace;
  const char* const opcode = instr->getOpcode();
  const Space space = instr->getMemorySpace();
  const int after_groups = operands.second_group + 2;
  if (operands.rank) {
    const bool loads = starts_with(opcode, "UTMALDG");
    call(instr, "warpmill_touch_tensor", log, loads ? 0 : kWritten);
    pass_registers(instr, operands, operands.second_group, 2, 2);
    pass_registers(instr, operands, loads ? 2 : 1, operands.rank, 5);
    pass_registers(instr, operands, after_groups, loads && strstr(opcode, "IM2COL"), 1);
  } else if (starts_with(opcode, "UBLK") && (strstr(opcode, ".S.G") || strstr(opcode, ".G.S"))) {
    const bool loads = strstr(opcode, ".S.G");
    call(instr, "warpmill_touch_bulk", log, loads ? 0 : kWritten);
    pass_registers(instr, operands, loads ? operands.second_group : 0, 2, 2);
    pass_registers(instr, operands, after_groups, 1, 1);
  } else if (operands.addresses > 0 && (space == Space::GLOBAL || space == Space::GENERIC ||
                                        space == Space::GLOBAL_TO_SHARED)) {
    const bool writes = space != Space::GLOBAL_TO_SHARED && instr->isStore();
    call(instr, "warpmill_touch", log, writes ? kWritten : 0);
    nvbit_add_call_arg_mref_addr64(instr, operands.addresses - 1);
    pass_test(instr, operands.test);
  }
}

// The offsets that control can jump to.
inline std::set<uint32_t> entry_points(CUcontext context, CUfunction function) {
  const CFG_t& graph = nvbit_get_CFG(context, function);
  std::set<uint32_t> offsets{0};
  for (Instr* instr : nvbit_get_instrs(context, function)) {
    // An indirect branch may land anywhere.
    if (graph.is_degenerate) offsets.insert(instr->getOffset());
    if (!regroups_lanes(instr)) continue;
    for (int i = 0; i < instr->getNumOperands(); ++i) {
      const InstrType::operand_t& operand = *instr->getOperand(i);
      if (operand.type == OperandType::IMM_UINT64) offsets.insert(operand.u.imm_uint64.value);
    }
  }
  for (const basic_block_t* block : graph.bbs) {
    if (!block->instrs.empty()) offsets.insert(block->instrs.front()->getOffset());
  }
  return offsets;
}

// Numbers the instructions from `first`, and returns how many there are.
inline uint32_t instrument(CUcontext context, CUfunction function, uint32_t first,
                           Channel& channel, uint64_t log) {
  const std::vector<Instr*>& instrs = nvbit_get_instrs(context, function);
  if (first + instrs.size() > kInstructionMask) fail("too many instructions to number");
  const std::set<uint32_t> entries = entry_points(context, function);
  const MachineCode machine_code(context, function);

  std::string listing;
  std::vector<uint32_t> segments;
  bool regrouped = false;
  bool collective = false;
  for (uint32_t place = 0; place < instrs.size(); ++place) {
    Instr* const instr = instrs[place];
    const Operands operands(instr);
    // Lanes run a collective region in lockstep, and a call inside it would break that.
    const bool starts_block = !collective && (regrouped || entries.count(instr->getOffset()));
    const bool starts_segment = starts_block || (!collective && (instr->hasPred() || operands));
    if (starts_segment) segments.push_back(place);
    const bool is_access = instr->getMemorySpace() != InstrType::MemorySpace::NONE;
    listing += row(instr->getOffset(), starts_segment + starts_block,
                   is_access ? instr->getSize() : 0, machine_code.control_bits(instr->getOffset()),
                   starts_segment ? operands.names() : "", instr->getSass());
    regrouped = regroups_lanes(instr);
    if (starts_with(instr->getOpcode(), "WARPSYNC.COLLECTIVE")) collective = true;
    if (starts_with(instr->getOpcode(), "ENDCOLLECTIVE")) collective = false;
  }
  segments.push_back(instrs.size());
  for (size_t i = 0; i + 1 < segments.size(); ++i) {
    Instr* const instr = instrs[segments[i]];
    const Operands operands(instr);
    const uint64_t length = segments[i + 1] - segments[i];
    inject_record(instr, operands, length << kSiteLengthShift | (first + segments[i]),
                  channel.ring());
    if (can_poll(instr)) channel.progress().add_poll(first + segments[i]);
    if (log) inject_touch(instr, operands, log);
  }
  const std::string name = "code-" + std::to_string(first);
  if (access(output_path(name).c_str(), F_OK) != 0) append(name, listing);
  return instrs.size();
}

// For launches that are only remembered. They run about ten times as fast so.
inline void instrument_touches(CUcontext context, CUfunction function, uint64_t log) {
  for (Instr* instr : nvbit_get_instrs(context, function)) {
    inject_touch(instr, Operands(instr), log);
  }
}

}  // namespace warpmill
