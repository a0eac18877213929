package dev.tenon.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Sessions that carry a cache from call to call. The model's cache is the tokens so far. */
final class FeedTest {
  private static final Path MODEL = Examples.ROOT.resolve("examples/generation/counter.ir");

  private static Map<String, Tensor> inputs(long... ids) {
    Tensor row = Tensor.of(ids, 1, ids.length);
    return new HashMap<>(Map.of("input_ids", row, "attention_mask", row, "position_ids", row));
  }

  private static Tensor cacheAfter(Session session, long... ids) {
    return session.run(inputs(ids)).get("present.0.key");
  }

  private static Session conversation(Model model) {
    return model.newSession().feed("present.*", "past_key_values.*");
  }

  @Test
  void conversationsAreApartAndOldOutputsStay() {
    Tensor first;
    try (Model model = Model.load(MODEL);
        Session one = conversation(model);
        Session two = conversation(model)) {
      first = cacheAfter(one, 1, 2);
      cacheAfter(two, 7, 8, 9);
      assertThat(cacheAfter(one, 3).toFloatArray()).containsExactly(1, 2, 3);
      assertThat(cacheAfter(two, 4).toFloatArray()).containsExactly(7, 8, 9, 4);

      Map<String, Tensor> branch = inputs(5);
      branch.put("past_key_values.0.key", first);
      two.run(branch);
      assertThat(cacheAfter(two, 6).toFloatArray()).containsExactly(1, 2, 5, 6);
      assertThat(cacheAfter(one, 4).toFloatArray()).containsExactly(1, 2, 3, 4);
      one.reset();
      assertThat(cacheAfter(one, 9).toFloatArray()).containsExactly(9);
    }
    assertThat(first.toFloatArray()).containsExactly(1, 2);
  }

  @Test
  void aFailedCallCarriesNothingOver() {
    try (Model model = Model.load(MODEL);
        Session session = conversation(model)) {
      cacheAfter(session, 1, 2);
      Map<String, Tensor> wrong = inputs(3);
      wrong.put("past_key_values.0.key", Tensor.of(new float[4], 1, 2, 2));
      assertThatThrownBy(() -> session.run(wrong)).hasMessageContaining("expected the shape");
      wrong.put("past_key_values.0.key", Tensor.of(new float[4], 1, 4));
      assertThatThrownBy(() -> session.run(wrong)).hasMessageContaining("'past_key_values.0.key'");
      assertThat(cacheAfter(session, 4).toFloatArray()).containsExactly(1, 2, 4);
    }
  }

  @Test
  void theNextSessionInheritsNothing() {
    try (Model model = Model.load(MODEL)) {
      try (Session session = conversation(model)) {
        cacheAfter(session, 1, 2);
      }
      try (Session session = model.newSession()) {
        assertThatThrownBy(() -> cacheAfter(session, 3)).hasMessageContaining("is missing");
      }
    }
  }

  @Test
  void namesMustMatch() {
    try (Model model = Model.load(MODEL);
        Session session = conversation(model)) {
      assertThatThrownBy(() -> session.feed("new.*", "past.*")).hasMessageContaining("'new.*'");
      assertThatThrownBy(() -> session.feed("present.*", "past.*"))
          .hasMessageContaining("'past.0.key'");
      assertThatThrownBy(() -> session.feed("present.*", "input_ids"))
          .hasMessageContaining("only one of");
      assertThatThrownBy(() -> session.feed("logits", "past_key_values.0.key"))
          .hasMessageContaining("already fed");
      assertThatThrownBy(() -> session.bind("serving_default", inputs(1), Map.of()))
          .hasMessageContaining("use run");
    }
  }
}
