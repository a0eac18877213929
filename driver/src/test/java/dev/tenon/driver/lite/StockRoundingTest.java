package dev.tenon.driver.lite;

import dev.tenon.core.eval.State;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.LiteRt;
import dev.tenon.driver.run.Kernels;
import dev.tenon.driver.run.Runners;
import java.util.List;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The tuned 8-bit kernels give the very integers that an application gets from LiteRT on x86-64.
 */
@EnabledOnOs(architectures = {"amd64", "x86_64"})
final class StockRoundingTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "CONV_2D stride_h=1 stride_w=1 : qi8[1,64,64,8] =wi8@0[32,1,1,8] =bi32[32] -> qi8*4[1,64,64,32]",
        "CONV_2D stride_h=2 stride_w=2 : qu8[1,64,64,3] =qu8[32,3,3,3] =bi32[32] -> qu8*8[1,32,32,32]",
        "DEPTHWISE_CONV_2D stride_h=1 stride_w=1 depth_multiplier=1 : qi8[1,64,64,32] =wi8@3[1,3,3,32] =bi32[32] -> qi8*4[1,64,64,32]",
        "ADD : qi8[256,256] qi8[256,256] -> qi8*2",
        "ADD : qi8:/16:3[40,40] qi8:/16:-8[40,40] -> qi8:/8:5",
        "SUB : qu8[256,256] qu8[256,256] -> qu8*2",
        "MUL : qi8[256,256] qi8[256,256] -> qi8*2",
        "FULLY_CONNECTED : qi8[300,16] =wi8@0[70,16] =bi32[70] -> qi8*8[300,70]",
        "TRANSPOSE_CONV stride_h=2 stride_w=2 : =i32[4](1,32,32,16) =wi8[16,3,3,4] qi8[1,16,16,4] =bi32[16] -> qi8*6[1,32,32,16]",
        "MEAN keep_dims=1 : qi8[1,2,2,900] =i32[2](1,2) -> qi8[1,1,1,900]",
        "MEAN keep_dims=1 : si8[1,2,2,900] =i32[2](1,2) -> si8[1,1,1,900]",
        "MEAN keep_dims=1 : si8[1,6,6,900] =i32[2](1,2) -> si8[1,1,1,900]",
        "SOFTMAX beta=1 : qi8*4[900,12] -> qi8:/256:-128[900,12]",
        "LOGISTIC : qi8*4[4000] -> qi8:/256:-128[4000]",
        "TANH : qi8*3[4000] -> qi8:/128:0[4000]",
        "GELU : qi8[4000] -> qi8[4000]",
        "ELU : qi8[4000] -> qi8[4000]",
        "LEAKY_RELU alpha=0.1 : qi8[4000] -> qi8[4000]",
        "PRELU : qi8[1,30,30,9] =qi8[1,1,9] -> qi8[1,30,30,9]",
        "RELU : qi8[4000] -> qi8[4000]",
        "QUANTIZE : f32[40000] -> qi8[40000]",
        "QUANTIZE : qu8[4000] -> qi8[4000]",
        "ADD : qi8[4000] =qi8[] -> qi8*2[4000]",
        "MUL : qi8[400,9] =qi8[9] -> qi8*2[400,9]",
        "CONCATENATION axis=0 : qu8[2000] qu8[2000] -> qu8[4000]",
        "HARD_SWISH : qi8*8[4000] -> qi8*4",
        "QUANTIZE : qi8[4000] -> qi8",
        "AVERAGE_POOL_2D stride_h=2 stride_w=2 filter_height=2 filter_width=2 : si8[1,16,16,8] -> si8",
        "AVERAGE_POOL_2D padding=1 stride_h=2 stride_w=2 filter_height=2 filter_width=2 : su8[1,2,2,200] -> su8",
        "RESIZE_BILINEAR half_pixel_centers=1 : si8[1,8,8,8] =i32[2](16,16) -> si8[1,16,16,8]"
      })
  void agrees(String line) {
    try (Runners runners = new Runners(Kernels.AUTO)) {
      for (int seed = 0; seed < 3; seed++) {
        SingleOperator file = new SingleOperator(line, seed);
        List<Tensor> inputs = file.inputs();
        try (Runners.Runner runner = runners.open(new State(List.of()), 1)) {
          Models.assertClose(
              file.toString(),
              runner.run(Models.read(file.model()).bodies().getFirst(), inputs),
              Models.onLiteRt(file.model(), LiteRt.Resolver.STOCK, List.of(inputs)),
              0);
        }
      }
    }
  }
}
