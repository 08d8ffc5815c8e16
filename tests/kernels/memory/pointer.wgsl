@group(0) @binding(0) var<storage, read> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;

override beyond: u32 = 0;

@compute @workgroup_size(16)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let whole = &result;
    let last = arrayLength(whole) - 1u;
    if (id.x <= last) { result[last - id.x] = source[last - id.x]; }
    if (id.x == 0u && beyond > 0u) { result[last + beyond] = 1.0; }
}
