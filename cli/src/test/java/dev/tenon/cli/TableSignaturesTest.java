package dev.tenon.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaMethod;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.tenon.core.ir.Op;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Lowerings, codecs and kernels are called by reflection, so the compiler cannot check their
 * signatures. Without this test a wrong one would fail only when a model first needs it.
 */
final class TableSignaturesTest {
  private static final List<JavaMethod> ANNOTATED =
      new ClassFileImporter()
              .importPackages("dev.tenon.core.eval", "dev.tenon.formats", "dev.tenon.engine.lower")
              .stream()
              .flatMap(type -> type.getMethods().stream())
              .filter(method -> !method.getAnnotations().isEmpty())
              .toList();

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      textBlock =
          """
          Lowers;             (TfNode, Builder) -> (void|List|Object|Value|TfValue|Table)
          LowersOnnx;         (OnnxNode, Builder) -> (List|Value|OnnxValue|Sequence|Maybe)
          Imports;            (HloNode, Builder) -> (void|List|Value)
          Decodes;            (LiteNode, Builder) -> (void|List|Value)
          Exports;            (Op, MlirOpBuilder) -> void
          Encodes;            (Op, List) -> EncodedOperator
          Evaluates;          (Op, (TensorType|List|Frame)) -> (void|List|Tensor)
          EvaluatesQuantized; (Op, Op) -> Tensor
          Plans;              (Op, PlanSite) -> boolean
          """)
  void everyRowHasTheSignatureOfItsTable(String annotation, String signature) {
    String pattern = signature.replaceFirst("^\\((.*)\\) -> ", "\\\\($1\\\\) -> ");
    assertThat(ANNOTATED)
        .filteredOn(
            method ->
                method.getAnnotations().stream()
                    .anyMatch(each -> each.getRawType().getSimpleName().equals(annotation)))
        .isNotEmpty()
        .allSatisfy(
            method -> {
              assertThat(method.getModifiers()).contains(JavaModifier.STATIC);
              assertThat(signatureOf(method)).as(method.getFullName()).matches(pattern);
            });
  }

  private static String signatureOf(JavaMethod method) {
    return method.getRawParameterTypes().stream()
            .map(TableSignaturesTest::nameOf)
            .collect(Collectors.joining(", ", "(", ") -> "))
        + method.getRawReturnType().getSimpleName();
  }

  private static String nameOf(JavaClass type) {
    return Op.class.isAssignableFrom(type.reflect()) ? "Op" : type.getSimpleName();
  }
}
