package dev.tenon.driver.device;

import dev.tenon.core.device.Hardware;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.formats.io.Disk;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** The hardware that Tenon ships descriptions of, and the user's. Names ignore case. */
public final class Catalog {
  private static final List<String> BUILT_IN = List.of("cpu", "gpu", "nnapi", "micro");

  private final Map<String, Hardware> own = new LinkedHashMap<>();

  /** A file that names a built-in device takes its place. */
  public Catalog(List<Path> files) {
    for (Path file : files) {
      Hardware hardware = HardwareFile.parse(Disk.text(file), file.toString());
      if (own.put(hardware.name().toLowerCase(Locale.ROOT), hardware) != null)
        throw Code.WRONG_FORMAT
            .refuse("%s describes %s again", file, hardware.name())
            .hint("give one " + Setting.HARDWARE + " file for each device");
    }
  }

  /**
   * Refuses an unknown name, with the known ones.
   *
   * @param kind what the user knows it as: a device or a target
   */
  public Hardware find(String kind, String name) {
    String key = name.toLowerCase(Locale.ROOT);
    Hardware given = own.get(key);
    if (given != null) return given;
    if (BUILT_IN.contains(key)) return HardwareFile.parse(builtIn(key), key + ".json");
    throw Code.UNKNOWN_NAME
        .refuse("there is no %s '%s'", kind, name)
        .hint(
            "choose from "
                + String.join(
                    ", ",
                    Stream.concat(BUILT_IN.stream(), own.keySet().stream()).distinct().toList())
                + ", or describe it with "
                + Setting.HARDWARE);
  }

  /** The named devices in order, and last the CPU unless it is named. */
  public List<Hardware> devices(List<String> names) {
    Map<String, Hardware> devices = new LinkedHashMap<>();
    for (String name : Stream.concat(names.stream(), Stream.of(Hardware.CPU)).toList()) {
      Hardware device = find("device", name.strip());
      if (device.standalone())
        throw Code.UNKNOWN_NAME
            .refuse("%s runs a model whole, so nothing can be placed on it", device.name())
            .hint("convert for it with " + Setting.TARGET.to(name));
      devices.putIfAbsent(device.name(), device);
    }
    return List.copyOf(devices.values());
  }

  static String builtIn(String name) {
    try (InputStream in =
        Objects.requireNonNull(Catalog.class.getResourceAsStream(name + ".json"))) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
