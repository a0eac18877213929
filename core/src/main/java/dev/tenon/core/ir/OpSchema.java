package dev.tenon.core.ir;

import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;

/** Takes records apart and puts them together: ops, and the records among their attributes. */
public final class OpSchema {
  private static final ClassValue<OpSchema> SCHEMAS =
      new ClassValue<>() {
        @Override
        protected OpSchema computeValue(Class<?> type) {
          return new OpSchema(type);
        }
      };

  private final List<RecordComponent> components;
  private final Method[] accessors;

  /** Every pass asks each op for its operands and regions, so only these components are read. */
  private final Method[] operandHolders;

  private final Method[] regionHolders;
  private final Constructor<?> constructor;
  private final String mnemonic;

  private OpSchema(Class<?> type) {
    components = List.of(type.getRecordComponents());
    accessors = components.stream().map(RecordComponent::getAccessor).toArray(Method[]::new);
    operandHolders = holders(Value.class);
    regionHolders = holders(Block.class);
    Mnemonic annotation = type.getAnnotation(Mnemonic.class);
    mnemonic = annotation == null ? type.getSimpleName() : annotation.value();
    try {
      constructor =
          type.getConstructor(
              components.stream().map(RecordComponent::getType).toArray(Class<?>[]::new));
    } catch (NoSuchMethodException e) {
      throw new IllegalArgumentException(type + " is not a public record", e);
    }
  }

  /** The accessors of the components that are of the kind, are lists of it, or are inner ops. */
  private Method[] holders(Class<?> kind) {
    return Arrays.stream(accessors)
        .filter(
            each ->
                each.getReturnType() == kind
                    || Op.class.isAssignableFrom(each.getReturnType())
                    || (each.getGenericReturnType() instanceof ParameterizedType list
                        && list.getActualTypeArguments()[0] == kind))
        .toArray(Method[]::new);
  }

  public static OpSchema of(Class<?> type) {
    return SCHEMAS.get(type);
  }

  /** The op with other operands and regions. Lists of them are mapped element by element. */
  public static Op map(Op op, UnaryOperator<Value> operand, UnaryOperator<Block> region) {
    OpSchema schema = of(op.getClass());
    List<Object> parts = schema.parts(op);
    parts.replaceAll(part -> map(part, operand, region));
    return (Op) schema.create(parts);
  }

  private static Object map(
      Object part, UnaryOperator<Value> operand, UnaryOperator<Block> region) {
    return switch (part) {
      case Value value -> operand.apply(value);
      case Block block -> region.apply(block);
      case Op inner -> map(inner, operand, region);
      case List<?> list when holdsIr(list) ->
          list.stream().map(each -> map(each, operand, region)).toList();
      default -> part;
    };
  }

  /** The op's class and attributes: all that tells it from another on the same operands. */
  public static List<Object> attributes(Op op) {
    List<Object> parts = of(op.getClass()).parts(op);
    parts.removeIf(part -> part instanceof Value || part instanceof Block);
    parts.replaceAll(part -> part instanceof List<?> list && holdsIr(list) ? list.size() : part);
    parts.replaceAll(part -> part instanceof Op inner ? attributes(inner) : part);
    parts.add(op.getClass());
    return parts;
  }

  private static boolean holdsIr(List<?> list) {
    return !list.isEmpty()
        && (list.getFirst() instanceof Value || list.getFirst() instanceof Block);
  }

  public List<RecordComponent> components() {
    return components;
  }

  public boolean isFamily() {
    return mnemonic.contains("*");
  }

  /** The members of a family. A lone op has none. */
  public List<?> kinds() {
    return isFamily() ? List.of(components.getFirst().getType().getEnumConstants()) : List.of();
  }

  /** The name of a family's member, or of the lone op, which ignores the kind. */
  public String mnemonicOfKind(Object kind) {
    return mnemonic.replace("*", kind.toString().toLowerCase(Locale.ROOT));
  }

  String mnemonic(Op op) {
    return isFamily() ? mnemonicOfKind(parts(op).getFirst()) : mnemonic;
  }

  /** The record's components, in a list that the caller may change. */
  public List<Object> parts(Object record) {
    List<Object> parts = new ArrayList<>(accessors.length + 1);
    for (Method accessor : accessors) parts.add(read(accessor, record));
    return parts;
  }

  private static Object read(Method accessor, Object record) {
    try {
      return accessor.invoke(record);
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  public Object create(List<Object> parts) {
    try {
      return constructor.newInstance(parts.toArray());
    } catch (ReflectiveOperationException e) {
      throw e.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(e);
    }
  }

  <T> List<T> collect(Op op, Class<T> kind) {
    Method[] holders = kind == Value.class ? operandHolders : regionHolders;
    List<T> found = new ArrayList<>(holders.length);
    for (Method holder : holders) {
      switch (read(holder, op)) {
        case Op inner -> found.addAll(of(inner.getClass()).collect(inner, kind));
        case List<?> list -> list.forEach(each -> found.add(kind.cast(each)));
        case Object part -> found.add(kind.cast(part));
      }
    }
    return found;
  }
}
