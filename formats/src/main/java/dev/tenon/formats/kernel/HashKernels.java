package dev.tenon.formats.kernel;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.FarmHash;
import dev.tenon.core.eval.strings.ByteStrings;
import dev.tenon.core.nn.Strings.HashBytes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import io.whitfin.siphash.SipHash;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.LongFunction;

/** The reference kernel of the hash ops. */
final class HashKernels {
  private static final long MURMUR_SEED = 0xDECAFCAFFEL;
  private static final long MURMUR_MULTIPLIER = 0xc6a4a7935bd1e995L;

  private HashKernels() {}

  @Evaluates
  static Tensor hash(HashBytes op, TensorType type) {
    Tensor input = op.input().tensor();
    ByteBuffer key = ByteBuffer.allocate(2 * Long.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    op.key().forEach(key::putLong);
    LongFunction<byte[]> message =
        input.dtype() == DType.STRING ? i -> ByteStrings.bytes(input.getString(i)) : rows(input);
    return Tensor.ofLongs(
        type,
        i -> {
          long hash =
              switch (op.kind()) {
                case FARM -> FarmHash.fingerprint64(message.apply(i));
                case MURMUR -> murmur(message.apply(i));
                case SIP -> SipHash.hash(key.array(), message.apply(i));
              };
          return op.buckets() == 0 ? hash : Long.remainderUnsigned(hash, op.buckets());
        });
  }

  private static LongFunction<byte[]> rows(Tensor numbers) {
    MemorySegment bytes = numbers.bytes();
    long width = numbers.shape().size(-1) * numbers.dtype().bytes();
    return row -> bytes.asSlice(row * width, width).toArray(ValueLayout.JAVA_BYTE);
  }

  /** MurmurHash64A. The usual library, Commons Codec, takes only seeds of 32 bits. */
  private static long murmur(byte[] message) {
    ByteBuffer words =
        ByteBuffer.wrap(Arrays.copyOf(message, message.length + Long.BYTES))
            .order(ByteOrder.LITTLE_ENDIAN);
    long hash = MURMUR_SEED ^ (message.length * MURMUR_MULTIPLIER);
    for (int left = message.length; left > 0; left -= Long.BYTES) {
      long word = words.getLong();
      if (left >= Long.BYTES) word = shiftMix(word * MURMUR_MULTIPLIER) * MURMUR_MULTIPLIER;
      hash = (hash ^ word) * MURMUR_MULTIPLIER;
    }
    return shiftMix(shiftMix(hash) * MURMUR_MULTIPLIER);
  }

  private static long shiftMix(long x) {
    return x ^ (x >>> 47);
  }
}
