package dev.tenon.engine.x86;

import com.github.icedland.iced.x86.ICRegister;
import com.github.icedland.iced.x86.ICRegisters;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.MemoryOperand;
import com.github.icedland.iced.x86.enc.Encoder;
import dev.tenon.engine.os.MachineCode;
import dev.tenon.engine.os.OperatingSystem;
import java.io.ByteArrayOutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Collects instructions and constants, and encodes them. */
final class X86Assembly {
  private static final int LINE = 64;

  private final List<Instruction> instructions = new ArrayList<>();
  private final Map<List<Integer>, Integer> constants = new LinkedHashMap<>();

  /** From the position of each jump to that of the instruction that it goes to. */
  private final Map<Integer, Integer> targets = new LinkedHashMap<>();

  void add(Instruction instruction) {
    instructions.add(instruction);
  }

  /** The position of the next instruction. */
  int here() {
    return instructions.size();
  }

  /** The jump must be one with a 32-bit distance, and so must that of {@link #jumpOver}. */
  void jumpBack(int jump, int position) {
    targets.put(here(), position);
    add(Instruction.createBranch(jump, 0));
  }

  void jumpOver(int jump, Runnable body) {
    int position = here();
    add(Instruction.createBranch(jump, 0));
    body.run();
    targets.put(position, here());
  }

  /** The constants come first in the image, so their addresses are known at once. */
  MemoryOperand constant(List<Integer> lanes) {
    int offset = constants.computeIfAbsent(lanes, _ -> LINE * constants.size());
    return new MemoryOperand(
        ICRegisters.rip, ICRegister.NONE, 1, offset, 8, false, ICRegister.NONE);
  }

  /**
   * The instructions are one routine in the System V convention.
   *
   * @param caller the system whose convention the code is to be called in
   * @param stackBytes the most that the routine takes from the stack
   */
  MachineCode encode(OperatingSystem caller, long stackBytes) {
    int entry = 0;
    if (caller == OperatingSystem.WINDOWS) {
      entry = here();
      WindowsEntry.add(this, stackBytes);
    }
    ByteBuffer pool = ByteBuffer.allocate(LINE * constants.size()).order(ByteOrder.LITTLE_ENDIAN);
    for (List<Integer> lanes : constants.keySet()) {
      for (int lane = 0; lane < LINE / 4; lane++) pool.putInt(lanes.get(lane % lanes.size()));
    }
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.writeBytes(pool.array());
    Encoder encoder = new Encoder(64, out::write);
    int[] addresses = new int[instructions.size()];
    for (int i = 0; i < addresses.length; i++) {
      addresses[i] = out.size();
      encoder.encode(instructions.get(i), addresses[i]);
    }
    ByteBuffer image = ByteBuffer.wrap(out.toByteArray()).order(ByteOrder.LITTLE_ENDIAN);
    // A jump ends with its distance, which counts from the instruction after it.
    targets.forEach(
        (jump, target) ->
            image.putInt(addresses[jump + 1] - 4, addresses[target] - addresses[jump + 1]));
    return new MachineCode(MemorySegment.ofArray(image.array()), addresses[entry]);
  }
}
