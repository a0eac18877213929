package dev.tenon.formats.tflite.read;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.schema.LiteModel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;

/** Refuses to rewrite a .tflite if the new file would lack a part of it. */
final class Losses {
  private Losses() {}

  static void refuse(LiteModel model, ReadOptions options) {
    List<Refusal> problems = new ArrayList<>();
    for (String part : model.appendix().unwritable()) {
      problems.add(
          Code.UNSUPPORTED_OP
              .refuse("a rewrite would lose %s", part)
              .hint("make the change to the model that this file was made from"));
    }
    boolean whole =
        options.signatures().isEmpty() && options.inputs().isEmpty() && options.outputs().isEmpty();
    int unused = used(model).nextClearBit(0);
    if (whole && unused < model.subgraphs().size()) {
      problems.add(
          Code.UNSUPPORTED_OP
              .refuse(
                  "a rewrite would lose subgraph %d ('%s'), which no signature runs",
                  unused, model.subgraphs().get(unused).name())
              .hint("name the signatures to keep with " + Setting.SIGNATURE));
    }
    Refusal.throwIfAny(problems);
  }

  private static BitSet used(LiteModel model) {
    BitSet used = new BitSet();
    Deque<Integer> open = new ArrayDeque<>();
    LiteReader.entries(model).forEach(entry -> open.add(entry.subgraph()));
    while (!open.isEmpty()) {
      int index = open.pop();
      if (index < 0 || index >= model.subgraphs().size() || used.get(index)) continue;
      used.set(index);
      model
          .subgraphs()
          .get(index)
          .operators()
          .forEach(each -> open.addAll(each.options().subgraphs()));
    }
    return used;
  }
}
