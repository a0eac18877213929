package dev.tenon.engine.portable;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.constant.MethodTypeDesc;
import java.lang.foreign.Arena;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;
import jdk.incubator.vector.FloatVector;

/**
 * The back end for any processor: each kernel is a hidden class. With more than one lane it calls
 * the Vector API, which needs the JVM to have the module jdk.incubator.vector.
 */
public final class Portable implements Backend {
  /** The JIT allocates the real registers. Few keep a kernel within its budget for inlining. */
  private static final int REGISTERS = 12;

  private static final long CACHE_BYTES = 512 << 10;

  private final Machine machine;

  /** With the vectors that this JVM has. */
  public static Portable best() {
    boolean hasVectors = ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent();
    return new Portable(hasVectors ? Math.clamp(FloatVector.SPECIES_PREFERRED.length(), 4, 16) : 1);
  }

  public Portable(int lanes) {
    String name = lanes == 1 ? "portable-scalar" : "portable";
    machine =
        new Machine(name, lanes, REGISTERS, Machine.Dot.NONE, false, false, false, CACHE_BYTES);
  }

  @Override
  public Machine machine() {
    return machine;
  }

  @Override
  public Region allocate(long bytes) {
    Arena arena = Arena.ofShared();
    return new Region(arena.allocate(bytes, Region.ALIGNMENT), arena::close);
  }

  @Override
  public Kernel compile(KernelSpec spec) {
    List<Object> constants = new ArrayList<>();
    ClassDesc name = ClassDesc.of(Portable.class.getPackageName(), spec.getClass().getSimpleName());
    MethodTypeDesc run =
        MethodTypeDesc.of(ConstantDescs.CD_void, ConstantDescs.CD_long, ConstantDescs.CD_long);
    byte[] bytes =
        ClassFile.of(ClassFile.ShortJumpsOption.FAIL_ON_SHORT_JUMPS)
            .build(
                name,
                type ->
                    type.withInterfaceSymbols(ClassDesc.of(Kernel.class.getName()))
                        .withMethodBody(
                            ConstantDescs.INIT_NAME,
                            ConstantDescs.MTD_void,
                            ClassFile.ACC_PUBLIC,
                            code ->
                                code.aload(0)
                                    .invokespecial(
                                        ConstantDescs.CD_Object,
                                        ConstantDescs.INIT_NAME,
                                        ConstantDescs.MTD_void)
                                    .return_())
                        .withMethodBody(
                            "run",
                            run,
                            ClassFile.ACC_PUBLIC,
                            code -> {
                              var target = new BytecodeEmitter.Target(type, name, code, constants);
                              spec.emit(
                                  machine.lanes() == 1
                                      ? new OneLaneEmitter(machine, target)
                                      : new VectorEmitter(machine, target));
                              code.return_();
                            }));
    try {
      Class<?> kernel =
          MethodHandles.lookup()
              .defineHiddenClassWithClassData(bytes, List.copyOf(constants), true)
              .lookupClass();
      return (Kernel) kernel.getConstructor().newInstance();
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(spec.toString(), e);
    }
  }
}
