package dev.tenon.engine.lower;

import dev.tenon.core.build.DimTracking;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.SizeTable;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.HeapSlot;
import dev.tenon.engine.plan.Output;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.StepInfo;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Maps each value to its storage: a strided view of native memory, a tensor in a heap slot, or
 * both. Asking for the form that a value lacks adds the step that copies it.
 */
final class ValueStorage {

  private final PlanBuilder builder;
  private final Map<Value, View> views = new HashMap<>();
  private final Map<Value, HeapSlot> slots = new HashMap<>();
  private final Map<List<Object>, View> recoded = new HashMap<>();
  private final Map<Value, Deferred> deferred = new HashMap<>();

  /** What to forget at the end of a region, whose steps may not have run. */
  private List<Runnable> undo = new ArrayList<>();

  /** A product that has not been added yet, because its user may want it piece by piece. */
  record Deferred(StepInfo info, Gemm product, BoundEpilogue sink, View result) {}

  ValueStorage(PlanBuilder builder) {
    this.builder = builder;
  }

  /** Whether the value can be in a view. {@link SizeGuards} asks the same of open sizes. */
  static boolean fits(Value value) {
    Quantization q = value.type().quantization();
    return isSized(value)
        && (!value.shape().isStatic() || value.shape().count() <= Planner.MOST_ELEMENTS)
        && (q == null || q.scales().size() == 1);
  }

  /** Whether tuned steps may be tried. Constant weights may be of any size and have many scales. */
  static boolean fit(Operation operation) {
    return operation.results().stream().allMatch(ValueStorage::fits)
        && operation.inputs().stream()
            .allMatch(input -> fits(input) || (isKnown(input) && isSized(input)));
  }

  private static boolean isSized(Value value) {
    Shape shape = value.shape();
    return value.dtype() != DType.STRING
        && (shape.isStatic()
            ? shape.count() > 0
            : !shape.dims().contains(Dim.ZERO) && SizeTable.canEvaluate(shape.dims()));
  }

  /**
   * Whether the value is shape arithmetic on open sizes, so that no op has to run to compute it.
   */
  static boolean isOpenShape(Value value) {
    return !value.isConstant()
        && DimTracking.isTracked(value.type())
        && SizeTable.canEvaluate(value.contents())
        && !value.contents().stream().allMatch(Dim::isStatic);
  }

  /** Whether the elements of a list of sizes or positions do not depend on data. */
  static boolean followsFromSizes(Value value) {
    return value.isConstant() || isOpenShape(value);
  }

  /** Whether this widens a constant. That is left to its users, since layers can do without. */
  static boolean isStoredWeights(@Nullable Operation operation) {
    return operation != null
        && operation.op() instanceof Dequantize(Value input)
        && input.isConstant();
  }

  static boolean isKnown(Value value) {
    return value.isConstant() || isStoredWeights(value.operation());
  }

  /** The elements of a known value. */
  static Tensor tensor(Value value) {
    Op op = value.producer();
    return op == null
        ? value.tensor()
        : Tensor.pending(
            value.type(),
            Dequantize.class,
            List.of(op.operands().getFirst().tensor()),
            () -> Evaluator.fold(op).getFirst());
  }

  void bind(Value value, View view) {
    put(views, value, view);
  }

  void bind(Value value, HeapSlot slot) {
    put(slots, value, slot);
  }

  void defer(Value value, Deferred product) {
    deferred.put(value, product);
  }

  /** The caller then owes the product's steps. */
  @Nullable Deferred takeDeferred(Value value) {
    return deferred.remove(value);
  }

  View view(Value value) {
    Deferred owed = takeDeferred(value);
    if (owed != null) {
      builder.kernels(owed.info, owed.product.tasks(owed.sink));
      bind(value, owed.result);
    }
    View view = views.get(value);
    if (view == null) {
      view = isKnown(value) ? constant(tensor(value)) : copyIn(value);
      bind(value, view);
    }
    return view;
  }

  private View constant(Tensor tensor) {
    if (!tensor.isSplat()) return builder.constant(tensor);
    Tensor element = tensor.gather(Shape.SCALAR, _ -> 0).as(tensor.type().with(Shape.SCALAR));
    return builder.constant(element).broadcastTo(tensor.shape().sizes());
  }

  View view(Value value, Encoding encoding) {
    View view = view(value);
    if (view.encoding().equals(encoding)) return view;
    List<Object> key = List.of(value, encoding);
    if (!recoded.containsKey(key))
      put(recoded, key, new Copies(builder, value.location()).copy(view, encoding));
    return Objects.requireNonNull(recoded.get(key));
  }

  /** In row-major order, and stored as its type says. */
  View plain(Value value) {
    return new Copies(builder, value.location()).dense(view(value, Encoding.of(value.type())));
  }

  Output output(Value value) {
    return slots.containsKey(value) || isKnown(value) || isOpenShape(value)
        ? new Output.OnHeap(slot(value))
        : new Output.InArena(value.type(), plain(value));
  }

  HeapSlot slot(Value value) {
    HeapSlot known = slots.get(value);
    if (known != null) return known;
    if (isKnown(value)) return new HeapSlot(tensor(value));
    if (isOpenShape(value)) return evaluated(value);
    Output source = output(value);
    HeapSlot slot = new HeapSlot();
    builder.java(
        transfer("copy out", value), List.of(source.place(), slot), () -> slot.set(source.get()));
    bind(value, slot);
    return slot;
  }

  /** Adds the step that writes down the current values of some open sizes. */
  private HeapSlot evaluated(Value value) {
    List<Size> sizes = value.contents().stream().map(builder.sizes()::of).toList();
    for (Size size : sizes) {
      Size.of(value.dtype().min()).requireAtMost(size);
      size.requireAtMost(Size.of(value.dtype().max()));
    }
    Supplier<Tensor> tensor =
        builder
            .sizes()
            .oncePerBinding(() -> Tensor.ofLongs(value.type(), at -> sizes.get((int) at).get()));
    HeapSlot slot = new HeapSlot();
    builder.java(transfer("sizes", value), List.of(slot), () -> slot.set(tensor.get()));
    bind(value, slot);
    return slot;
  }

  private View copyIn(Value value) {
    HeapSlot slot = isOpenShape(value) ? slot(value) : Objects.requireNonNull(slots.get(value));
    View view = View.allocate(Encoding.of(value.type()), builder.sizes().of(value.shape()));
    boolean open = view.isOpen();
    builder.java(
        transfer("copy in", value),
        List.of(view.buffer(), slot),
        () -> {
          MemorySegment bytes = slot.get().bytes();
          if (bytes.byteSize() != view.bytes() || (open && !hasSizes(slot.get().shape(), view)))
            throw Code.INVALID_OP
                .refuse(
                    "expected %s, but got %s",
                    value.type().with(Shape.of(view.sizes())), slot.get().type())
                .at(value.location());
          MemorySegment.copy(bytes, 0, view.buffer().memory(), 0, bytes.byteSize());
        });
    return view;
  }

  private static boolean hasSizes(Shape shape, View view) {
    for (int axis = 0; axis < view.rank(); axis++) {
      if (shape.size(axis) != view.size(axis)) return false;
    }
    return true;
  }

  private StepInfo transfer(String kernel, Value value) {
    Size bytes = Size.product(builder.sizes().of(value.shape())).times(2L * value.dtype().bytes());
    return new StepInfo(kernel, "", value.location(), Size.ZERO, bytes);
  }

  void inRegion(Runnable body) {
    List<Runnable> outer = undo;
    undo = new ArrayList<>();
    body.run();
    undo.reversed().forEach(Runnable::run);
    undo = outer;
  }

  private <K, V> void put(Map<K, V> map, K key, V value) {
    V hidden = map.put(key, value);
    undo.add(() -> map.compute(key, (_, _) -> hidden));
  }
}
