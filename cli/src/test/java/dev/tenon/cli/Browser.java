package dev.tenon.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Headless Chromium, driven through its own ChromeDriver by the W3C WebDriver protocol. */
final class Browser implements AutoCloseable {
  static final String ENTER = "\uE007";
  static final String DOWN = "\uE015";

  private final Process driver;
  private final HttpClient http =
      HttpClient.newBuilder()
          .proxy(HttpClient.Builder.NO_PROXY)
          .version(HttpClient.Version.HTTP_1_1)
          .build();
  private String address;

  /** Empty if there is no chromedriver on the PATH. */
  static Optional<Path> findDriver() {
    return Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
        .map(folder -> Path.of(folder, "chromedriver"))
        .filter(Files::isExecutable)
        .findFirst();
  }

  Browser(Path program) throws IOException {
    driver =
        new ProcessBuilder(program.toString(), "--port=0")
            .redirectError(ProcessBuilder.Redirect.DISCARD)
            .start();
    try {
      String port =
          driver
              .inputReader()
              .lines()
              .map(Pattern.compile("successfully on port (\\d+)")::matcher)
              .filter(Matcher::find)
              .findFirst()
              .orElseThrow()
              .group(1);
      address = "http://127.0.0.1:" + port + "/session";
      List<String> flags =
          new ArrayList<>(
              List.of(
                  "--headless",
                  "--window-size=1280,900",
                  "--disable-gpu",
                  "--disable-quic",
                  "--no-first-run",
                  "--disable-background-networking",
                  "--disable-component-update",
                  "--disable-sync",
                  "--disable-dev-shm-usage"));
      if (System.getProperty("user.name").equals("root")) flags.add("--no-sandbox");
      Map<String, ?> wanted =
          Map.of(
              "goog:chromeOptions",
              Map.of("args", flags),
              "goog:loggingPrefs",
              Map.of("browser", "WARNING"));
      address +=
          "/"
              + ((Map<?, ?>)
                      send("POST", "", Map.of("capabilities", Map.of("alwaysMatch", wanted))))
                  .get("sessionId");
    } catch (RuntimeException | AssertionError e) {
      driver.destroy();
      throw e;
    }
  }

  private Object send(String method, String path, Map<String, ?> body) {
    try {
      HttpRequest request =
          HttpRequest.newBuilder(URI.create(address + path))
              .timeout(Duration.ofMinutes(2))
              .method(method, HttpRequest.BodyPublishers.ofString(JSON.std.asString(body)))
              .build();
      HttpResponse<String> response = http.send(request, HttpResponse.BodyHandlers.ofString());
      assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
      return JSON.std.mapFrom(response.body()).get("value");
    } catch (IOException | InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  void open(Path page, String tab) {
    send("POST", "/url", Map.of("url", page.toUri() + "#" + tab));
  }

  /**
   * The value of an expression, once the page has handled and drawn what is pending. A frame alone
   * is not enough: after a click, Chromium draws before it sends toggle and hashchange events.
   */
  Object evaluate(String expression) {
    String script =
        """
        const frame = () => new Promise(requestAnimationFrame);
        const events = () => new Promise((done) => setTimeout(done));
        return frame().then(events).then(frame).then(() => %s)\
        """
            .formatted(expression);
    return send("POST", "/execute/sync", Map.of("args", List.of(), "script", script));
  }

  double number(String expression) {
    return ((Number) evaluate(expression)).doubleValue();
  }

  String text(String selector) {
    return (String) evaluate("document.querySelector(`" + selector + "`).innerText");
  }

  private String element(String selector) {
    return "/element/"
        + ((Map<?, ?>) send("POST", "/element", Map.of("using", "css selector", "value", selector)))
            .values()
            .iterator()
            .next();
  }

  void click(String selector) {
    send("POST", element(selector) + "/click", Map.of());
  }

  void type(String selector, String keys) {
    send("POST", element(selector) + "/value", Map.of("text", keys));
  }

  /** Presses the mouse at a point of the window, moves it, and lets go. */
  void drag(int x, int y, int right, int down) {
    List<?> steps =
        List.of(
            Map.of("type", "pointerMove", "x", x, "y", y),
            Map.of("type", "pointerDown", "button", 0),
            Map.of("type", "pointerMove", "x", x + right, "y", y + down),
            Map.of("type", "pointerUp", "button", 0));
    send(
        "POST",
        "/actions",
        Map.of("actions", List.of(Map.of("type", "pointer", "id", "mouse", "actions", steps))));
  }

  /** Turns the mouse's wheel over a point of the window. */
  void scroll(int x, int y, int down) {
    List<?> steps = List.of(Map.of("type", "scroll", "x", x, "y", y, "deltaX", 0, "deltaY", down));
    send(
        "POST",
        "/actions",
        Map.of("actions", List.of(Map.of("type", "wheel", "id", "wheel", "actions", steps))));
  }

  /** Presses one of the browser's own buttons: back, forward or refresh. */
  void press(String button) {
    send("POST", "/" + button, Map.of());
  }

  /** The errors and warnings since the last call, among them all that the page's policy blocked. */
  List<?> complaints() {
    return (List<?>) send("POST", "/se/log", Map.of("type", "browser"));
  }

  @Override
  public void close() {
    try {
      send("DELETE", "", Map.of());
    } finally {
      driver.destroy();
      http.close();
    }
  }
}
