package dev.tenon.core.tensor;

import dev.tenon.core.diagnostic.Limit;
import java.util.AbstractList;
import java.util.List;
import java.util.Objects;
import java.util.RandomAccess;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** A tensor seen as a list, which boxes an element only when it is read. */
public final class ElementList<T> extends AbstractList<T> implements RandomAccess {
  private final Tensor vector;
  private final int size;
  private final LongFunction<T> element;

  private ElementList(Tensor vector, LongFunction<T> element) {
    this.vector = vector;
    this.size = Limit.narrow(vector.count());
    this.element = element;
  }

  public static List<Double> doubles(Tensor numbers) {
    Tensor vector = flat(numbers);
    return new ElementList<>(vector, vector::getDouble);
  }

  public static List<Long> longs(Tensor numbers) {
    Tensor vector = flat(numbers);
    return new ElementList<>(vector, vector::getLong);
  }

  private static Tensor flat(Tensor numbers) {
    return numbers.resolved().as(TensorType.of(numbers.dtype(), numbers.count()));
  }

  public Tensor vector() {
    return vector;
  }

  @Override
  public T get(int index) {
    return element.apply(Objects.checkIndex(index, size));
  }

  @Override
  public int size() {
    return size;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return (other instanceof ElementList<?> list && vector.equals(list.vector))
        || super.equals(other);
  }

  @Override
  public int hashCode() {
    return super.hashCode();
  }
}
