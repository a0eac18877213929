package dev.tenon.driver;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * One op on seeded inputs. A line of operators.cases is an op in the text form, after its number of
 * results if that is not 1, and stands for many cases:
 *
 * <ul>
 *   <li>{@code {a,b}} is each of the choices; within one, a space separates operands or attributes;
 *   <li>{@code T} is each element type that the op accepts, {@code F} each float and {@code I} i32
 *       and i64;
 *   <li>{@code %T[2,3]} is an input, {@code %+T[2,3]} a positive one, and {@code #T[2,3]} a
 *       constant; an input of a named type holds 0 and 1;
 *   <li>an extent {@code ?3} is tried as 3, and as one that is only known to be 3 at run time;
 *   <li>{@code window(strides; dilations; padding)} has same, valid, or the amounts before and then
 *       after.
 * </ul>
 */
public record OperatorCase(String text, DType type, Program program, List<Tensor> inputs) {
  private static final Pattern CHOICE = Pattern.compile("\\{([^{}]*)}");
  private static final Pattern OPERAND = Pattern.compile("([%#])(\\+?)(\\w+)\\[([?\\d,]*)]");
  private static final Pattern WINDOW = Pattern.compile("window\\((.*); (.*); (.*)\\)");
  private static final List<DType> TYPES =
      Stream.of(DType.values()).filter(type -> type.bits() != 4).toList();

  public static List<String> lines() {
    return lines("operators.cases");
  }

  public static List<String> lines(String resource) {
    try (InputStream in = requireNonNull(OperatorCase.class.getResourceAsStream(resource))) {
      return new String(in.readAllBytes(), UTF_8)
          .lines()
          .filter(line -> !line.isBlank() && !line.startsWith("#"))
          .flatMap(OperatorCase::choices)
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Stream<String> choices(String line) {
    Matcher group = CHOICE.matcher(line);
    if (!group.find()) return Stream.of(line);
    return Stream.of(group.group(1).split(",(?![^\\[]*])"))
        .map(choice -> choice.replaceAll("(?<=]) | (?=\\w+=)", ", "))
        .flatMap(
            choice ->
                choices(line.substring(0, group.start()) + choice + line.substring(group.end())));
  }

  /** The line for each element type that suits it, with static and with dynamic extents. */
  public static List<OperatorCase> of(String line) {
    return of(line, TYPES.toArray(DType[]::new));
  }

  public static List<OperatorCase> of(String line, DType... types) {
    List<OperatorCase> cases = new ArrayList<>();
    for (DType type : types) {
      if ((line.matches(".*\\bF\\b.*") && !type.isFloat())
          || (line.matches(".*\\bI\\b.*") && type != DType.I32 && type != DType.I64)) continue;
      for (String text : new LinkedHashSet<>(List.of(line.replace("?", ""), line))) {
        try {
          cases.add(parse(text, type));
        } catch (Refusal unsuitable) {
          break;
        }
      }
    }
    return cases;
  }

  private static OperatorCase parse(String line, DType type) {
    Random random = new Random(line.replace("?", "").hashCode());
    List<String> parameters = new ArrayList<>();
    List<Tensor> inputs = new ArrayList<>();
    String op =
        OPERAND
            .matcher(line)
            .replaceAll(
                operand -> {
                  boolean varies = operand.group(3).matches("[TFI]");
                  DType dtype =
                      varies ? type : DType.valueOf(operand.group(3).toUpperCase(Locale.ROOT));
                  long[] sizes =
                      Stream.of(operand.group(4).split("\\D+"))
                          .filter(size -> !size.isEmpty())
                          .mapToLong(Long::parseLong)
                          .toArray();
                  TensorType fixed = TensorType.of(dtype, sizes);
                  Tensor data =
                      varies
                          ? sample(random, fixed, !operand.group(2).isEmpty())
                          : Tensor.ofLongs(fixed, _ -> random.nextInt(2));
                  if (operand.group(1).equals("#"))
                    return fixed
                        + LongStream.range(0, data.count())
                            .mapToObj(data::format)
                            .toList()
                            .toString();
                  parameters.add(
                      "%x"
                          + inputs.size()
                          + ": "
                          + dtype
                          + "["
                          + operand.group(4).replaceAll("\\?\\d+", "?")
                          + "]");
                  inputs.add(data);
                  return "%x" + (inputs.size() - 1);
                });
    op =
        WINDOW
            .matcher(op)
            .replaceAll(window -> window(window.group(1), window.group(2), window.group(3)))
            .replaceAll("\\b[TFI]\\b", type.toString());
    int count = Character.isDigit(op.charAt(0)) ? op.charAt(0) - '0' : 1;
    String results =
        IntStream.range(0, count).mapToObj(i -> "%y" + i).collect(Collectors.joining(", "));
    String text =
        "(%s) { %s = nn.%s  return %s }"
            .formatted(
                String.join(", ", parameters), results, op.replaceFirst("^\\d ", ""), results);
    return new OperatorCase(text, type, Program.of(IrParser.parseBlock(text)), inputs);
  }

  private static String window(String strides, String dilations, String padding) {
    List<String> steps = List.of(strides.split(" "));
    List<String> amounts =
        padding.matches("[a-z]+")
            ? Collections.nCopies(2 * steps.size(), "0")
            : List.of(padding.split(" "));
    return "window={strides=%s, dilations=%s, before=%s, after=%s, same=%s}"
        .formatted(
            steps,
            List.of(dilations.split(" ")),
            amounts.subList(0, steps.size()),
            amounts.subList(steps.size(), amounts.size()),
            padding.equals("same"));
  }

  /**
   * Small numbers that are not zero and often tie. Floats are multiples of 1/4, which every type
   * holds.
   */
  private static Tensor sample(Random random, TensorType type, boolean positive) {
    DType dtype = type.dtype();
    if (dtype == DType.STRING || dtype == DType.BOOL || dtype.isComplex())
      return new Samples(random.nextLong(), 1).next(type);
    return Tensor.ofDoubles(
        type,
        _ ->
            (1 + random.nextInt(7))
                    * (positive || dtype.isUnsigned() || random.nextBoolean() ? 1 : -1)
                    * (dtype.isFloat() ? 0.75 : 1)
                + (positive && dtype.isFloat() ? 0.5 : 0));
  }

  public List<Tensor> expected() {
    return new Evaluator(new State(List.of())).run(program.signatures().getFirst().body(), inputs);
  }

  public Tolerance tolerance() {
    boolean half =
        program.bodies().getFirst().resultTypes().stream()
            .anyMatch(result -> result.dtype() == DType.F16 || result.dtype() == DType.BF16);
    return half ? new Tolerance(2e-2, 2e-2) : new Tolerance(1e-4, 3e-5);
  }
}
