package dev.tenon.driver.quantize;

/** Small networks of each kind, in the form that {@link Specimen#of(String)} takes. */
enum Networks {
  CONVOLUTIONAL(
      """
      (%x: f32[?,6,6,3]) {
        %a = nn.conv %x, #f32[16,3,3,3], #f32[16], STRIDED  %b = nn.clamp %a, low=0, high=6
        %c = nn.depthwise_conv %b, #f32[1,3,3,16], #f32[16], SAME  %d = nn.hard_swish %c
        %e = nn.conv %d, #f32[16,3,3,16], #f32[16], SAME  %f = nn.add %e, %b
        %g = nn.reduce_mean %f, axes=[1, 2], keepDims=false
        %y = nn.fully_connected %g, #f32[64,16], #f32[64]  return %y }"""),
  TRANSFORMER(
      """
      (%x: f32[1,5,32]) {
        %n = nn.layer_norm %x, f32[32][1.5], #f32[32], epsilon=0.001
        %q = nn.fully_connected %n, #f32[32,32], #f32[32]  %k = nn.fully_connected %n, #f32[32,32], #f32[32]
        %s = nn.matmul %q, %k, transposeLhs=false, transposeRhs=true  %t = nn.mul %s, f32[][0.1]
        %m = nn.add %t, f32[5][0, 0, 0, 0, -1e9]  %p = nn.softmax %m
        %a = nn.matmul %p, %n, transposeLhs=false, transposeRhs=false  %r = nn.add %a, %x
        %h = nn.fully_connected %r, #f32[32,32], #f32[32]  %y = nn.gelu %h  return %y }"""),
  RECURRENT(
      """
      (%x: f32[4,32]) {
        %n, %last, %y = nn.while initial=[i32[][0], f32[1,32][0], f32[4,32][0]],
          condition=(%i: i32[], %h0: f32[1,32], %o0: f32[4,32]) { %c = nn.less %i, i32[][4]  return %c },
          body=(%j: i32[], %h: f32[1,32], %o: f32[4,32]) {
            %row = nn.gather %x, %j, axis=0, batchAxes=0  %f = nn.fully_connected %h, #f32[32,32], #f32[32]
            %s = nn.add %f, %row  %t = nn.tanh %s  %at = nn.pack data=[%j, i32[][0]], axis=0
            %u = nn.update_slice %o, %t, %at  %k = nn.add %j, i32[][1]  return %k, %t, %u }
        return %y }"""),
  BRANCHING(
      """
      (%x: f32[1,32], %go: bool[]) {
        %y = nn.if %go,
          then=() { %a = nn.fully_connected %x, #f32[32,32], #f32[32]  return %a },
          otherwise=() { %b = nn.sin %x  return %b }
        return %y }"""),
  STATEFUL(
      """
      global "memory" : f32[1,32] = f32[1,32][0]
      signature "serving_default" ["x"] -> ["y"] (%x: f32[1,32]) {
        %m = nn.read_variable name="memory", type=f32[1,32]  %h = nn.mul %m, f32[][0.5]
        %f = nn.fully_connected %x, #f32[32,32], #f32[32]  %y = nn.add %f, %h
        nn.write_variable %y, name="memory"
        return %y }"""),
  EMBEDDING(
      """
      (%ids: i32[1,4]) {
        %e = nn.gather #f32[64,32], %ids, axis=0, batchAxes=0
        %y = nn.fully_connected %e, #f32[32,32], #f32[32]  return %y }""");

  private final String text;

  Networks(String text) {
    this.text = text;
  }

  Specimen specimen() {
    return Specimen.of(text);
  }
}
