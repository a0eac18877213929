package dev.tenon.core.nn;

import dev.tenon.core.ir.Mnemonic;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** The list of all ops, for the parser and for the tests that every table is complete. */
public final class Dialect {
  private Dialect() {}

  public static List<Class<?>> ops() {
    return declaredIn(
        Audio.class,
        Checks.class,
        Composites.class,
        ControlFlow.class,
        Detections.class,
        ElementwiseOps.class,
        Foreign.class,
        Images.class,
        Indexing.class,
        Integers.class,
        Layers.class,
        Layout.class,
        Payloads.class,
        Projections.class,
        Randoms.class,
        Rearrangements.class,
        Recurrences.class,
        Reductions.class,
        Scatters.class,
        Searches.class,
        Shapes.class,
        Signals.class,
        Strings.class,
        Tables.class,
        Texts.class,
        Variables.class);
  }

  /** The ops among the members of some classes, by name. */
  public static List<Class<?>> declaredIn(Class<?>... groups) {
    return Stream.of(groups)
        .<Class<?>>flatMap(group -> Stream.of(group.getDeclaredClasses()))
        .filter(type -> type.isAnnotationPresent(Mnemonic.class))
        .sorted(Comparator.comparing(Class::getName))
        .toList();
  }
}
