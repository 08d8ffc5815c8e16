// Neg. Neighbouring lanes take elements that lie STRIDE apart, and each element is taken once.

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

override STRIDE: u32;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let column = arrayLength(&y) / STRIDE;
    let i = id.x % column * STRIDE + id.x / column;
    y[i] = -x[i];
}
