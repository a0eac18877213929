package dev.tenon.core.table;

import java.lang.annotation.Annotation;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * An annotated static method with two parameters. Lowerings, codecs and reference kernels are all
 * tables of these, so adding one takes a method and no registration.
 */
public final class AnnotatedMethod<A extends Annotation> {
  private final MethodHandles.Lookup lookup;
  private final Method method;
  private final A annotation;
  // Linked on first use, since a model needs few rows and start-up time matters.
  private volatile @Nullable MethodHandle handle;

  private AnnotatedMethod(MethodHandles.Lookup lookup, Method method, A annotation) {
    this.lookup = lookup;
    this.method = method;
    this.annotation = annotation;
  }

  /** The rows of the classes, in their order and then by name, since the JVM's order varies. */
  public static <A extends Annotation> List<AnnotatedMethod<A>> scan(
      MethodHandles.Lookup lookup, Class<A> marker, Class<?>... classes) {
    List<AnnotatedMethod<A>> rows = new ArrayList<>();
    for (Class<?> each : classes) {
      Method[] methods = each.getDeclaredMethods();
      Arrays.sort(methods, Comparator.comparing(Method::getName));
      for (Method method : methods) {
        A annotation = method.getAnnotation(marker);
        if (annotation != null) {
          rows.add(new AnnotatedMethod<>(lookup, method, annotation));
        }
      }
    }
    return rows;
  }

  /** Indexes rows by the type of their first parameter. */
  public static <A extends Annotation> Map<Class<?>, AnnotatedMethod<A>> bySubject(
      List<AnnotatedMethod<A>> rows) {
    return rows.stream()
        .collect(Collectors.toUnmodifiableMap(AnnotatedMethod::subject, row -> row));
  }

  public A annotation() {
    return annotation;
  }

  public String name() {
    return method.getName();
  }

  /** The type of the first parameter. */
  public Class<?> subject() {
    return method.getParameterTypes()[0];
  }

  /** The type of the second parameter. */
  public Class<?> context() {
    return method.getParameterTypes()[1];
  }

  /** The method's result, which is null if it returns nothing. */
  public @Nullable Object call(Object subject, Object context) {
    try {
      MethodHandle linked = handle;
      if (linked == null) {
        linked = lookup.unreflect(method).asType(MethodType.genericMethodType(2));
        handle = linked;
      }
      return (Object) linked.invokeExact(subject, context);
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new IllegalStateException(method.toString(), e);
    }
  }

  /** Calls a method that may return one result, a list of them, or nothing. */
  public <T> List<T> callForAll(Object subject, Object context, Class<T> resultType) {
    return switch (call(subject, context)) {
      case null -> List.of();
      case List<?> all -> all.stream().map(resultType::cast).toList();
      case Object one -> List.of(resultType.cast(one));
    };
  }
}
