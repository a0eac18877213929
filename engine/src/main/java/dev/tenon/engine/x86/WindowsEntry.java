package dev.tenon.engine.x86;

import static com.github.icedland.iced.x86.ICRegisters.eax;
import static com.github.icedland.iced.x86.ICRegisters.rcx;
import static com.github.icedland.iced.x86.ICRegisters.rdi;
import static com.github.icedland.iced.x86.ICRegisters.rdx;
import static com.github.icedland.iced.x86.ICRegisters.rsi;
import static com.github.icedland.iced.x86.ICRegisters.rsp;
import static com.github.icedland.iced.x86.ICRegisters.xmm6;

import com.github.icedland.iced.x86.Code;
import com.github.icedland.iced.x86.ICRegister;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.MemoryOperand;

/**
 * Lets Windows call a routine that follows the System V convention. Windows passes the parameters
 * in other registers, and also expects rdi, rsi and xmm6 to xmm15 to be kept.
 */
final class WindowsEntry {
  private static final int SAVED_VECTORS = 10;
  private static final int VECTOR_BYTES = 16;

  /** The spare word aligns the stack to 16 bytes. */
  private static final int FRAME_BYTES = SAVED_VECTORS * VECTOR_BYTES + Long.BYTES;

  private static final int PAGE = 4096;

  private WindowsEntry() {}

  /**
   * Adds the instructions that call the routine at the start of the assembly.
   *
   * @param stackBytes the most that the routine takes from the stack
   */
  static void add(X86Assembly code, long stackBytes) {
    code.add(Instruction.create(Code.PUSH_R64, rdi));
    code.add(Instruction.create(Code.PUSH_R64, rsi));
    code.add(Instruction.create(Code.SUB_RM64_IMM32, rsp, FRAME_BYTES));
    for (int i = 0; i < SAVED_VECTORS; i++)
      code.add(Instruction.create(Code.MOVUPS_XMMM128_XMM, stack(VECTOR_BYTES * i), saved(i)));
    // Windows grows a stack by one page at a time, so the pages must first be touched in order.
    for (int depth = PAGE; depth < stackBytes + PAGE; depth += PAGE)
      code.add(Instruction.create(Code.TEST_RM32_R32, stack(-depth), eax));
    code.add(Instruction.create(Code.MOV_R64_RM64, rdi, rcx));
    code.add(Instruction.create(Code.MOV_R64_RM64, rsi, rdx));
    code.jumpBack(Code.CALL_REL32_64, 0);
    for (int i = 0; i < SAVED_VECTORS; i++)
      code.add(Instruction.create(Code.MOVUPS_XMM_XMMM128, saved(i), stack(VECTOR_BYTES * i)));
    code.add(Instruction.create(Code.ADD_RM64_IMM32, rsp, FRAME_BYTES));
    code.add(Instruction.create(Code.POP_R64, rsi));
    code.add(Instruction.create(Code.POP_R64, rdi));
    code.add(Instruction.create(Code.RETNQ));
  }

  private static ICRegister saved(int number) {
    return new ICRegister(xmm6.get() + number);
  }

  private static MemoryOperand stack(int offset) {
    return new MemoryOperand(rsp, offset, 1);
  }
}
