package dev.tenon.engine.x86;

import com.github.icedland.iced.x86.Code;
import com.github.icedland.iced.x86.ICRegister;
import com.github.icedland.iced.x86.ICRegisters;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.MemoryOperand;
import com.github.icedland.iced.x86.enc.Encoder;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Collects instructions and constants, and encodes them. Jumps only go back. */
final class Assembly {
  private static final int LINE = 64;

  private final List<Instruction> instructions = new ArrayList<>();
  private final Map<List<Integer>, Integer> constants = new LinkedHashMap<>();

  void add(Instruction instruction) {
    instructions.add(instruction);
  }

  /** The position of the next instruction. */
  int here() {
    return instructions.size();
  }

  void jumpUnlessZero(int position) {
    add(Instruction.createBranch(Code.JNE_REL32_64, position));
  }

  /** The constants come first in the image, so their addresses are known at once. */
  MemoryOperand constant(List<Integer> lanes) {
    int offset = constants.computeIfAbsent(lanes, _ -> LINE * constants.size());
    return new MemoryOperand(
        ICRegisters.rip, ICRegister.NONE, 1, offset, 8, false, ICRegister.NONE);
  }

  MachineCode encode() {
    ByteBuffer pool = ByteBuffer.allocate(LINE * constants.size()).order(ByteOrder.LITTLE_ENDIAN);
    for (List<Integer> lanes : constants.keySet()) {
      for (int lane = 0; lane < LINE / 4; lane++) pool.putInt(lanes.get(lane % lanes.size()));
    }
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.writeBytes(pool.array());
    Encoder encoder = new Encoder(64, out::write);
    int[] addresses = new int[instructions.size()];
    for (int i = 0; i < addresses.length; i++) {
      Instruction instruction = instructions.get(i);
      addresses[i] = out.size();
      if (instruction.getCode() == Code.JNE_REL32_64) {
        instruction.setNearBranch64(addresses[(int) instruction.getNearBranch64()]);
      }
      encoder.encode(instruction, addresses[i]);
    }
    return new MachineCode(MemorySegment.ofArray(out.toByteArray()), pool.capacity());
  }
}
