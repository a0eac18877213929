package dev.tenon.core.nn;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.stream.IntStream;

/** Branches and loops. Their regions may use any value that is defined before them. */
public final class ControlFlow {
  private ControlFlow() {}

  @Mnemonic("nn.if")
  public record If(Value condition, Block then, Block otherwise) implements Op.Control {
    @Override
    public List<TensorType> inferAll() {
      checkPredicate(condition);
      return either(List.of(then, otherwise));
    }
  }

  /** Runs the branch at the index, or the last if the index is out of range. */
  @Mnemonic("nn.case")
  public record Case(Value index, List<Block> branches) implements Op.Control {
    @Override
    public List<TensorType> inferAll() {
      Check.rank(index, 0);
      Check.type(DType::isInteger, index);
      Check.that(!branches.isEmpty(), "there is no branch");
      return either(branches);
    }

    /** The position of the branch that runs. */
    public static int choose(long index, int branches) {
      return index < 0 || index >= branches ? branches - 1 : (int) index;
    }
  }

  /** Both regions take the carried values, whose types must hold in every iteration. */
  @Mnemonic("nn.while")
  public record While(List<Value> initial, Block condition, Block body) implements Op.Control {
    @Override
    public List<TensorType> inferAll() {
      List<TensorType> carried = body.parameterTypes();
      Check.that(condition.results().size() == 1, "the condition must have one result");
      checkPredicate(condition.results().getFirst());
      Check.that(
          carried.equals(condition.parameterTypes())
              && carried.equals(join(carried, initial.stream().map(Value::type).toList()))
              && carried.equals(join(carried, body.resultTypes())),
          "the loop carries %s, but starts with %s and continues with %s",
          carried,
          initial,
          body.results());
      return carried;
    }
  }

  /** The types of values that come from one list or the other. */
  public static List<TensorType> join(List<TensorType> a, List<TensorType> b) {
    Check.that(a.size() == b.size(), "one path gives %d values and another %d", a.size(), b.size());
    return IntStream.range(0, a.size()).mapToObj(i -> a.get(i).join(b.get(i))).toList();
  }

  private static List<TensorType> either(List<Block> branches) {
    branches.forEach(
        branch -> Check.that(branch.parameters().isEmpty(), "a branch has parameters"));
    return branches.stream().map(Block::resultTypes).reduce(ControlFlow::join).orElseThrow();
  }

  private static void checkPredicate(Value predicate) {
    Check.rank(predicate, 0);
    Check.type(DType.BOOL::equals, predicate);
  }
}
