import dev.tenon.api.Model;
import dev.tenon.api.Session;
import dev.tenon.api.Tensor;
import dev.tenon.api.TensorSpec;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Continues a prompt with a language model. The arguments are the model, a count and token ids. */
public final class Generate {
  private Generate() {}

  public static void main(String[] arguments) {
    int count = Integer.parseInt(arguments[1]);
    long[] ids = Stream.of(arguments).skip(2).mapToLong(Long::parseLong).toArray();

    try (Model model = Model.load(Path.of(arguments[0]));
        Session session = model.newSession().feed("present.*", "past_key_values.*")) {
      List<String> names = model.signature().inputs().stream().map(TensorSpec::name).toList();
      for (int step = 0, seen = 0; step < count; step++) {
        long[] positions = LongStream.range(seen, seen + ids.length).toArray();
        seen += ids.length;
        Map<String, Tensor> inputs = new HashMap<>();
        inputs.put("input_ids", row(ids));
        inputs.put("position_ids", row(positions));
        inputs.put("attention_mask", row(LongStream.generate(() -> 1).limit(seen).toArray()));
        inputs.keySet().retainAll(names);

        ids = new long[] {best(session.run(inputs).get("logits"))};
        System.out.println(ids[0]);
      }
    }
  }

  private static Tensor row(long[] values) {
    return Tensor.of(values, 1, values.length);
  }

  /** The token with the highest score at the last position. */
  private static int best(Tensor logits) {
    float[] scores = logits.toFloatArray();
    int last = scores.length - (int) logits.shape()[2];
    int best = last;
    for (int i = last; i < scores.length; i++) if (scores[i] > scores[best]) best = i;
    return best - last;
  }
}
