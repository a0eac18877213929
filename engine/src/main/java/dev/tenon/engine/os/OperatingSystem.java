package dev.tenon.engine.os;

/** The systems that differ in how they give out pages and call code. */
public enum OperatingSystem {
  LINUX,
  MACOS,
  WINDOWS,
  OTHER;

  public static final OperatingSystem HERE = named(System.getProperty("os.name", ""));

  private static OperatingSystem named(String name) {
    if (name.equals("Linux")) return LINUX;
    if (name.startsWith("Mac")) return MACOS;
    return name.startsWith("Windows") ? WINDOWS : OTHER;
  }
}
