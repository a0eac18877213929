package dev.tenon.engine.x86;

import static com.github.icedland.iced.x86.Code.VEX_LDTILECFG_M512;
import static com.github.icedland.iced.x86.Code.VEX_TDPBUSD_TMM_TMM_TMM;
import static com.github.icedland.iced.x86.Code.VEX_TILELOADD_TMM_SIBMEM;
import static com.github.icedland.iced.x86.Code.VEX_TILERELEASE;
import static com.github.icedland.iced.x86.Code.VEX_TILESTORED_SIBMEM_TMM;
import static com.github.icedland.iced.x86.Code.VEX_TILEZERO_TMM;

import com.github.icedland.iced.x86.ICRegister;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.Register;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.TileUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Encodes the tile instructions. */
record Amx(X86ScalarEmitter e) implements TileUnit {
  private static final int PALETTE = 1;

  /** Where the configuration lists each tile's bytes in a row, in 16 bits, and its rows, in 8. */
  private static final int BYTES_AT = 16;

  private static final int ROWS_AT = 48;

  @Override
  public void shape(List<Extent> extents) {
    List<Integer> bytes = new ArrayList<>(Collections.nCopies(64, 0));
    bytes.set(0, PALETTE);
    for (int tile = 0; tile < extents.size(); tile++) {
      if (extents.get(tile).rows() == 0) continue;
      bytes.set(BYTES_AT + 2 * tile, extents.get(tile).bytes());
      bytes.set(ROWS_AT + tile, extents.get(tile).rows());
    }
    e.code.add(Instruction.create(VEX_LDTILECFG_M512, e.address(Constant.ofBytes(bytes))));
  }

  @Override
  public void clear(int tile) {
    e.code.add(Instruction.create(VEX_TILEZERO_TMM, tmm(tile)));
  }

  @Override
  public void load(int tile, Memory from) {
    e.code.add(Instruction.create(VEX_TILELOADD_TMM_SIBMEM, tmm(tile), e.address(from)));
  }

  @Override
  public void store(Memory to, int tile) {
    e.code.add(Instruction.create(VEX_TILESTORED_SIBMEM_TMM, e.address(to), tmm(tile)));
  }

  @Override
  public void addProduct(int sums, int a, int b) {
    e.code.add(Instruction.create(VEX_TDPBUSD_TMM_TMM_TMM, tmm(sums), tmm(a), tmm(b)));
  }

  /** Tiles that are in use add 8 kB to each switch of threads and each signal. */
  void release() {
    e.code.add(Instruction.create(VEX_TILERELEASE));
  }

  private static ICRegister tmm(int tile) {
    return new ICRegister(Register.TMM0 + tile);
  }
}
