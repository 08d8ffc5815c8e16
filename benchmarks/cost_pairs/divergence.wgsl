// Sqrt of positive numbers, by one of two forms of Newton's method. The form changes every RUN invocations.

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

override RUN: u32;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let square = x[id.x];
    var root = square + 1;
    if id.x / RUN % 2 == 0 {
        for (var k = 0; k < 64; k++) { root = 0.5 * (root + square / root); }
    } else {
        for (var k = 0; k < 64; k++) { root -= (root * root - square) / (2 * root); }
    }
    y[id.x] = root;
}
