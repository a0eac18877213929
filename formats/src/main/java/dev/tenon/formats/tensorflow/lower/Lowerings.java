package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.formats.tensorflow.graph.Lowers;
import java.lang.invoke.MethodHandles;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The table of all lowerings, by the name of the TensorFlow op. */
public final class Lowerings {
  private static final List<Class<?>> STATELESS =
      List.of(
          BincountOps.class,
          ComplexOps.class,
          CallModuleOps.class,
          ConvolutionOps.class,
          CtcOps.class,
          DetectionOps.class,
          DiagonalOps.class,
          ExampleOps.class,
          GradientOps.class,
          HashOps.class,
          HistogramOps.class,
          ImageOps.class,
          IndexingOps.class,
          LayoutOps.class,
          LinearAlgebraOps.class,
          MathOps.class,
          MatrixOps.class,
          NormalizationOps.class,
          PatchOps.class,
          PayloadOps.class,
          RaggedOps.class,
          RandomOps.class,
          RearrangementOps.class,
          RecurrentOps.class,
          ReductionOps.class,
          ResamplingOps.class,
          RoundingOps.class,
          ScatterOps.class,
          SearchOps.class,
          SignalOps.class,
          SparseMathOps.class,
          SparseOps.class,
          SpecialOps.class,
          StringOps.class,
          UnicodeOps.class,
          UniformOps.class,
          WarpOps.class,
          WindowGradientOps.class);

  /** Graph structure, control flow and state. */
  private static final List<Class<?>> STRUCTURAL =
      List.of(
          ControlOps.class,
          GraphOps.class,
          ListOps.class,
          OptimizerOps.class,
          TableOps.class,
          TpuOps.class,
          VariableOps.class,
          XlaOps.class);

  public static final Map<String, AnnotatedMethod<Lowers>> TABLE =
      index(Stream.concat(STATELESS.stream(), STRUCTURAL.stream()));

  private Lowerings() {}

  /** The ops that only compute tensors from tensors. */
  public static Set<String> stateless() {
    return index(STATELESS.stream()).keySet();
  }

  private static Map<String, AnnotatedMethod<Lowers>> index(Stream<Class<?>> classes) {
    List<AnnotatedMethod<Lowers>> rows =
        AnnotatedMethod.scan(
            MethodHandles.lookup(), Lowers.class, classes.toArray(Class<?>[]::new));
    Map<String, AnnotatedMethod<Lowers>> table = new TreeMap<>();
    for (AnnotatedMethod<Lowers> row : rows) {
      for (String op : row.annotation().value()) {
        if (table.put(op, row) != null) throw new IllegalStateException(op + " has two lowerings");
      }
    }
    return Collections.unmodifiableMap(table);
  }
}
