package dev.tenon.driver.verify;

import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Work on a thread of its own, whose result or failure reaches whoever asks for it. */
public final class Background<T> implements AutoCloseable {
  private final FutureTask<T> task;

  public Background(Callable<T> work) {
    task = new FutureTask<>(work);
    Thread.ofPlatform().name("tenon-background").daemon().start(task);
  }

  public T get() {
    return within(Double.POSITIVE_INFINITY).orElseThrow();
  }

  /** Empty if the work takes longer. It then goes on until it notices that it was closed. */
  public Optional<T> within(double seconds) {
    try {
      return Optional.of(task.get((long) (seconds * 1e9), TimeUnit.NANOSECONDS));
    } catch (TimeoutException e) {
      return Optional.empty();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException("the call was interrupted");
    } catch (ExecutionException e) {
      if (e.getCause() instanceof Error error) throw error;
      throw e.getCause() instanceof RuntimeException cause ? cause : new IllegalStateException(e);
    }
  }

  /** Stops the work if it still runs. */
  @Override
  public void close() {
    task.cancel(true);
  }
}
