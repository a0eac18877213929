package dev.tenon.engine.emit;

import dev.tenon.engine.emit.Operand.Memory;
import java.util.List;

/**
 * The innermost loop of a matrix product. Each step multiplies a float from each row with each
 * vector, and adds that to register {@code row * vectors.size() + vector}. No word changes, but the
 * other registers are lost.
 *
 * @param rows where the floats of the first step are
 * @param vectors where the vectors of the first step are
 * @param element how the vectors are stored
 * @param rowStep the bytes from one step's floats to those of the next
 * @param vectorStep the same for the vectors
 */
public record ProductLoop(
    List<Memory> rows,
    List<Memory> vectors,
    Element element,
    Word steps,
    Word rowStep,
    Word vectorStep) {}
