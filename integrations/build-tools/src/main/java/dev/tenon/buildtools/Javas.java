package dev.tenon.buildtools;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Finds a Java that is new enough for Tenon. */
public final class Javas {
  private static final int LEAST_VERSION = 25;
  private static final Pattern VERSION = Pattern.compile("(?m)^JAVA_VERSION=\"(\\d+)");

  private Javas() {}

  /** Installers put their Javas side by side, as in /usr/lib/jvm. */
  public static List<Path> ownAndNeighbours() throws IOException {
    Path own = Path.of(System.getProperty("java.home"));
    try (Stream<Path> beside = Files.list(own.resolve("..").normalize())) {
      return Stream.concat(Stream.of(own), beside.sorted()).toList();
    }
  }

  /** The {@code java} program of the first home that will do. */
  public static Path first(List<Path> homes) throws IOException, BuildFailure {
    for (Path home : homes) {
      Path release = home.resolve("release");
      if (!Files.isRegularFile(release)) continue;
      Matcher version = VERSION.matcher(Files.readString(release, StandardCharsets.ISO_8859_1));
      if (version.find() && Integer.parseInt(version.group(1)) >= LEAST_VERSION)
        return home.resolve("bin").resolve("java");
    }
    throw new BuildFailure(
        "Tenon needs Java "
            + LEAST_VERSION
            + " or later, and "
            + homes.get(0)
            + " is not one: install it from https://adoptium.net, and name it with"
            + " -Dtenon.javaHome=FOLDER");
  }
}
