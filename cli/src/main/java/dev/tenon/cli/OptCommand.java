package dev.tenon.cli;

import dev.tenon.driver.inspect.Listings;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "opt",
    description = "Applies passes to a model and prints its IR.",
    footer = {"  tenon opt saved_model > model.ir", "  tenon opt model.ir --passes simplify,fuse"})
final class OptCommand extends ModelCommand {
  @Option(
      names = "--passes",
      split = ",",
      paramLabel = "PASS",
      completionCandidates = Names.class,
      description = "In order, from: ${COMPLETION-CANDIDATES}.")
  List<String> passes = new ArrayList<>();

  @Option(
      names = "--deadness",
      description = "Prints when each node of a TensorFlow graph is live, in place of the IR.")
  boolean deadness;

  @Override
  public void run() {
    if (deadness) {
      out().print(Listings.deadness(whole()));
      out().flush();
      return;
    }
    Listings.printIr(whole(), passes, out());
  }

  static final class Names implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return Listings.passNames().iterator();
    }
  }
}
