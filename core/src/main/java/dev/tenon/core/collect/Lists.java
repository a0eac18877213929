package dev.tenon.core.collect;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.SequencedMap;

/** What {@link List} lacks. */
public final class Lists {
  private Lists() {}

  @SafeVarargs
  public static <T> List<T> concat(List<? extends T>... parts) {
    List<T> all = new ArrayList<>();
    for (List<? extends T> part : parts) all.addAll(part);
    return Collections.unmodifiableList(all);
  }

  /** Pairs each key with the value at its position, in the keys' order. */
  public static <K, V> SequencedMap<K, V> zip(List<K> keys, List<V> values) {
    SequencedMap<K, V> pairs = new LinkedHashMap<>();
    for (int i = 0; i < keys.size(); i++) pairs.put(keys.get(i), values.get(i));
    return pairs;
  }
}
