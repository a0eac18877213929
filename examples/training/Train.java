import dev.tenon.api.Model;
import dev.tenon.api.Session;
import dev.tenon.api.Tensor;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;

/** Trains the example's network on its twenty batches, and saves the weights to the named file. */
public final class Train {
  private Train() {}

  public static void main(String[] arguments) {
    Path example = Path.of(arguments[0]);
    Map<String, Tensor> data = Tensor.readNpz(example.resolve("batches.npz"));
    float[] images = data.get("images").toFloatArray();
    int[] labels = data.get("labels").toIntArray();
    int batch = 8;
    int pixels = batch * 8 * 8;

    try (Model model = Model.load(example.resolve("saved_model"));
        Session session = model.newSession()) {
      for (int step = 0; step < labels.length / batch; step++) {
        float[] x = Arrays.copyOfRange(images, step * pixels, (step + 1) * pixels);
        int[] y = Arrays.copyOfRange(labels, step * batch, (step + 1) * batch);
        Map<String, Tensor> inputs =
            Map.of("images", Tensor.of(x, batch, 8, 8, 1), "labels", Tensor.of(y, batch));
        System.out.println(session.run("train", inputs).get("loss").toFloatArray()[0]);
      }
      session.saveVariables(Path.of(arguments[1]));
    }
  }
}
