package dev.tenon.engine.arm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Holds each instruction to what LLVM's assembler made of it, which encodings.txt records. */
final class EncodingTest {
  @Test
  void everyInstructionIsEncodedAsByTheAssembler() throws IOException {
    Set<String> seen = new HashSet<>();
    for (String line : cases()) {
      String[] columns = line.split("\\|", -1);
      List<String> request = List.of(columns[0].strip().split(" "));
      seen.add(request.getFirst());
      assertThat("%08x".formatted(encode(request))).as(line).isEqualTo(columns[2].strip());
    }
    assertThat(seen)
        .containsAll(
            Stream.concat(Arrays.stream(Opcode.values()), Arrays.stream(Transfer.values()))
                .map(Object::toString)
                .toList());
  }

  @Test
  void anOperandThatDoesNotFitIsRejected() {
    assertThatIllegalArgumentException().isThrownBy(() -> Opcode.FADD.encode(32, 0, 0));
    assertThatIllegalArgumentException().isThrownBy(() -> Opcode.B_IF.encode(1, 1 << 18));
    assertThatIllegalArgumentException().isThrownBy(() -> Transfer.LOAD_Q.at(0, 0, 260));
  }

  private static List<String> cases() throws IOException {
    try (InputStream in =
        Objects.requireNonNull(EncodingTest.class.getResourceAsStream("encodings.txt"))) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8)
          .lines()
          .filter(line -> !line.startsWith("#"))
          .toList();
    }
  }

  private static int encode(List<String> request) {
    String form = request.size() > 1 ? request.get(1) : "";
    boolean transfers = form.equals("at") || form.equals("indexed");
    long[] x = request.stream().skip(transfers ? 2 : 1).mapToLong(Long::parseLong).toArray();
    if (!transfers) return Opcode.valueOf(request.getFirst()).encode(x);
    Transfer transfer = Transfer.valueOf(request.getFirst());
    return form.equals("at")
        ? transfer.at((int) x[0], (int) x[1], x[2])
        : transfer.indexed((int) x[0], (int) x[1], (int) x[2]);
  }
}
