package dev.tenon.engine.plan;

import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.memory.Cache;
import dev.tenon.engine.memory.Lifetime;
import dev.tenon.engine.memory.View;
import java.lang.foreign.MemorySegment;

/** Where a result is when its plan has run. */
public sealed interface Output {
  Lifetime place();

  /** A tensor that later runs do not change. */
  Tensor get();

  void copyTo(MemorySegment target);

  /** In a dense view. */
  record InArena(TensorType type, View view) implements Output {
    @Override
    public Lifetime place() {
      return view.buffer();
    }

    @Override
    public Tensor get() {
      TensorBuffer out = new TensorBuffer(current());
      copyTo(out.bytes());
      return out.freeze();
    }

    @Override
    public void copyTo(MemorySegment target) {
      if (target.byteSize() != view.bytes()) Tensor.checkRoom(current(), target);
      MemorySegment.copy(view.buffer().memory(), view.offset(), target, 0, target.byteSize());
    }

    private TensorType current() {
      return type.shape().isStatic() ? type : type.with(Shape.of(view.sizes()));
    }
  }

  record InCache(Cache cache) implements Output {
    @Override
    public Lifetime place() {
      return cache.whole().buffer();
    }

    @Override
    public Tensor get() {
      return cache.result();
    }

    @Override
    public void copyTo(MemorySegment target) {
      cache.copyTo(target);
    }
  }

  record OnHeap(HeapSlot place) implements Output {
    @Override
    public Tensor get() {
      return place.get().resolved();
    }

    @Override
    public void copyTo(MemorySegment target) {
      get().copyTo(target);
    }
  }
}
