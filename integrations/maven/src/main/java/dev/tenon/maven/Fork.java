package dev.tenon.maven;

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
final class Fork implements AutoCloseable {
  /** How the process ended, and all that it printed. */
  record Result(int status, String log) {}

  private final List<String> start = new ArrayList<>();
  private final Path folder;
  private final Thread onExit = new Thread(this::end);
  private volatile @Nullable Process process;

  Fork(Path java, List<String> jvmArguments, List<Path> classPath, Path parent) throws IOException {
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

  Path folder() {
    return folder;
  }

  Result run(File directory, List<String> arguments) throws IOException, InterruptedException {
    // A file and not a pipe, since reading a pipe cannot be interrupted.
    Path log = folder.resolve("log");
    Process started =
        new ProcessBuilder(Stream.concat(start.stream(), arguments.stream()).toList())
            .directory(directory)
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    process = started;
    int status = started.waitFor();
    String text = new String(Files.readAllBytes(log), StandardCharsets.UTF_8).strip();
    Files.delete(log);
    return new Result(status, text);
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
