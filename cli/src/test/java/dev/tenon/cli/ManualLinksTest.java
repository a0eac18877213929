package dev.tenon.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

final class ManualLinksTest {
  private static final Pattern CODE = Pattern.compile("(?s)```.*?```|`[^`]*`");
  private static final Pattern RELATIVE_LINK =
      Pattern.compile("]\\((?!https?:)([^)#]*)#?([^)]*)\\)");
  private static final Pattern HEADING = Pattern.compile("(?m)^#+ (.*)");

  private static List<Path> pages() throws IOException {
    try (Stream<Path> top = Files.list(Outcome.ROOT);
        Stream<Path> docs = Files.walk(Outcome.ROOT.resolve("docs"))) {
      return Stream.concat(top, docs).filter(file -> file.toString().endsWith(".md")).toList();
    }
  }

  private static String prose(Path page) throws IOException {
    return CODE.matcher(Files.readString(page)).replaceAll("");
  }

  /** The fragments that GitHub gives to a page's headings. */
  private static List<String> anchors(Path page) throws IOException {
    return HEADING
        .matcher(prose(page))
        .results()
        .map(
            heading ->
                heading
                    .group(1)
                    .toLowerCase(Locale.ROOT)
                    .replaceAll("[^\\w -]", "")
                    .replace(' ', '-'))
        .toList();
  }

  @Test
  void everyRelativeLinkLeadsToAFileAndAHeading() throws IOException {
    List<String> broken = new ArrayList<>();
    for (Path page : pages()) {
      for (MatchResult link : RELATIVE_LINK.matcher(prose(page)).results().toList()) {
        Path target = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
        String anchor = link.group(2);
        if (!Files.exists(target) || (!anchor.isEmpty() && !anchors(target).contains(anchor)))
          broken.add(Outcome.ROOT.relativize(page) + link.group());
      }
    }
    assertThat(broken).isEmpty();
  }

  @Test
  void theContentsListEveryPage() throws IOException {
    Path contents = Outcome.ROOT.resolve("docs/README.md");
    List<Path> listed =
        RELATIVE_LINK
            .matcher(prose(contents))
            .results()
            .map(link -> contents.resolveSibling(link.group(1)))
            .toList();
    assertThat(pages())
        .filteredOn(page -> page.startsWith(contents.resolveSibling("")) && !page.equals(contents))
        .isNotEmpty()
        .isSubsetOf(listed);
  }
}
