enable subgroups;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let three = subgroupMax(3.0);
    if (id.x < arrayLength(&y)) { y[id.x] = x[id.x] * three; }
}
