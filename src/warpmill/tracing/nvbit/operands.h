// Which of an instruction's operands are recorded.
#pragma once

#include <string>
#include <vector>

#include "nvbit.h"
#include "output.h"
#include "record.h"

namespace warpmill {

using InstrType::OperandType;

inline bool starts_with(const char* text, const char* prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// What a record holds beside its masks.
struct Operands {
  struct Register {
    bool uniform;
    int number;
  };

  int addresses = 0;
  std::vector<Register> registers;
  // The predicate that picks the lanes which an EXIT ends, or for which an LDGSTS reads.
  const InstrType::operand_t* test = nullptr;
  // Of a bulk copy: where its second "[URn]" starts in `registers`; and its tensor's dimensions.
  int second_group = 0;
  int rank = 0;

  explicit Operands(Instr* instr) {
    const char* opcode = instr->getOpcode();
    const bool bulk = starts_with(opcode, "UTMA") || starts_with(opcode, "UBLK");
    const bool barrier = starts_with(opcode, "SYNCS") || starts_with(opcode, "BAR");
    const bool has_test = starts_with(opcode, "EXIT") || starts_with(opcode, "LDGSTS");
    const char* const modifiers = strchr(opcode, '.');
    if (bulk && modifiers && isdigit(modifiers[1])) rank = modifiers[1] - '0';
    int groups = 0;
    for (int i = 0; i < instr->getNumOperands(); ++i) {
      const InstrType::operand_t& operand = *instr->getOperand(i);
      const bool is_source = !starts_with(opcode, "SYNCS") || addresses > 0;
      int number;
      if (starts_with(opcode, "UTC")) {
        // A tcgen05 product's shape is in its descriptor. Its commit has an mbarrier and receivers.
        const bool commits = starts_with(opcode, "UTCBAR");
        if (sscanf(operand.str, commits ? "[UR%d" : "idesc[UR%d", &number) == 1 ||
            (commits && sscanf(operand.str, "UR%d", &number) == 1)) {
          registers.push_back({true, number});
        }
      } else if (bulk && operand.str[0] == '[') {
        if (groups == 1) second_group = registers.size();
        add_group(operand.str, groups++ == 0 ? 2 + rank : 2);
      } else if (operand.type == OperandType::PRED || operand.type == OperandType::UPRED) {
        if (has_test) test = &operand;
      } else if (operand.type == OperandType::MREF && !bulk) {
        ++addresses;
      } else if ((bulk || barrier) && is_source) {
        add_register(operand, strstr(opcode, "EXCH.64") ? 2 : 1);
      }
    }
    if (registers.size() > kMaxRegisters) registers.resize(kMaxRegisters);
    if (rank && !second_group) fail_on_kernel(std::string("no tensor map for ") + opcode);
  }

  explicit operator bool() const { return addresses || !registers.empty() || test; }

  std::string names() const {
    std::string list;
    for (int i = 0; i < addresses; ++i) list += "address ";
    for (const Register& r : registers) {
      list += (r.uniform ? "UR" : "R") + std::to_string(r.number) + " ";
    }
    if (addresses > 1) list += "readers ";
    for (int i = 0; rank && i < kTensorMapWords; ++i) list += "map" + std::to_string(i) + " ";
    return list;
  }

 private:
  // A bulk copy's "[UR8]" is the first of several uniform registers: for a tensor copy the
  // shared address, the barrier and the coordinates; otherwise a pair.
  void add_group(const char* text, int count) {
    int first;
    if (sscanf(text, "[UR%d", &first) != 1) return;
    for (int n = first; n < first + count && n < InstrType::URZ; ++n) registers.push_back({true, n});
  }

  void add_register(const InstrType::operand_t& operand, int count) {
    const bool uniform = operand.type == OperandType::UREG;
    if (!uniform && operand.type != OperandType::REG) return;
    const int first = operand.u.reg.num;
    const int zero = uniform ? InstrType::URZ : InstrType::RZ;
    for (int n = first; n < first + count && n < zero; ++n) registers.push_back({uniform, n});
  }
};

}  // namespace warpmill
