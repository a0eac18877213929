package dev.tenon.buildtools;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A tenon process and a folder for it to write in. Neither outlives the build, even a stopped one.
 */
public final class Fork implements AutoCloseable {
  /** One message of Tenon's, which may have several lines. */
  public record Message(String text, boolean isWarning) {}

  private final List<String> start = new ArrayList<>();
  private final Path folder;
  private final Thread onExit = new Thread(this::end);
  private volatile @Nullable Process process;
  private List<Path> inputs = List.of();

  /** Its folder is made in {@code parent}, where the messages then say that the files are. */
  public Fork(Path java, List<String> jvmArguments, List<Path> classPath, Path parent)
      throws IOException {
    start.addAll(
        List.of(
            java.toString(),
            "--enable-native-access=ALL-UNNAMED",
            "--sun-misc-unsafe-memory-access=allow",
            "-XX:MaxRAMPercentage=75"));
    if (needsVectorApi()) start.add("--add-modules=jdk.incubator.vector");
    start.addAll(jvmArguments);
    start.addAll(
        List.of(
            "-cp",
            classPath.stream().map(Path::toString).collect(Collectors.joining(File.pathSeparator)),
            "dev.tenon.cli.Main"));
    folder = Files.createTempDirectory(parent, ".tenon-");
    Runtime.getRuntime().addShutdownHook(onExit);
  }

  /**
   * That module prints a warning, so it is only added where the generated kernels cannot run. The
   * rule is that of the launcher in release/lib/launch.sh.
   */
  private static boolean needsVectorApi() throws IOException {
    Path cpu = Path.of("/proc/cpuinfo");
    String system = System.getProperty("os.name");
    String processor = System.getProperty("os.arch");
    if (processor.equals("aarch64")) return !system.matches("Linux|Mac.*");
    return !system.matches("Linux|Mac.*|Windows.*")
        || !processor.matches("amd64|x86_64")
        || (Files.isReadable(cpu)
            && !Files.readString(cpu, StandardCharsets.ISO_8859_1).contains("avx2"));
  }

  /** Holds the output, and what Tenon writes beside it. */
  public Path folder() {
    return folder;
  }

  /** The files that the last conversion read. */
  public List<Path> inputs() {
    return inputs;
  }

  /** Converts into {@link #folder}, and gives what Tenon said. */
  public List<Message> convert(Settings settings, String outputName, String... flags)
      throws IOException, InterruptedException, BuildFailure {
    Path list = folder.resolve(outputName + ".inputs");
    List<String> command = new ArrayList<>(start);
    command.addAll(settings.command());
    command.addAll(List.of(flags));
    command.addAll(List.of("--output=" + folder.resolve(outputName), "--list-inputs=" + list));
    // A file and not a pipe, since reading a pipe cannot be interrupted.
    Path log = folder.resolve("log");
    Process started =
        new ProcessBuilder(command)
            .directory(settings.project())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    process = started;
    int status = started.waitFor();
    String text =
        new String(Files.readAllBytes(log), StandardCharsets.UTF_8)
            .strip()
            .replace(folder.toString(), String.valueOf(folder.getParent()));
    Files.delete(log);
    if (status != 0) throw new BuildFailure("cannot convert " + settings.model() + "\n" + text);
    inputs = Files.readAllLines(list).stream().map(Path::of).toList();
    Files.delete(list);
    // A diagnostic's further lines are indented.
    return Stream.of(text.split("\\R(?! )", -1))
        .filter(entry -> !entry.isBlank())
        .map(
            entry ->
                new Message(
                    entry, entry.matches("(?s)warning\\[.*|[^\\n]*(not|partly) verified: .*")))
        .toList();
  }

  @Override
  public void close() {
    end();
    try {
      Runtime.getRuntime().removeShutdownHook(onExit);
    } catch (IllegalStateException alreadyExiting) {
      // The hook finds nothing left to do.
    }
  }

  private synchronized void end() {
    Process started = process;
    if (started != null) started.destroyForcibly().onExit().join();
    try (Stream<Path> files = Files.walk(folder)) {
      files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
    } catch (IOException alreadyGone) {
      // This runs twice when the build is stopped.
    }
  }
}
