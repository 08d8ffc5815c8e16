struct Inner { extents: vec3<u32> }
struct Params { count: u32, alpha: f32, _padding: vec2<u32>, inner: Inner, list: array<vec4<f32>, 2> }
struct Stored { shift: i32 }

@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> pairs: array<vec2<f32>>;
@group(0) @binding(2) var<storage, read_write> dst: array<f32>;
@group(2) @binding(5) var<uniform> params: Params;
@group(1) @binding(0) var<storage, read> stored: Stored;

override size: u32;
@id(7) override fused = false;

@compute @workgroup_size(size)
fn spread(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let i = group.x * params.inner.extents.y + local;
    if (fused && group.y == 0u && local < params.inner.extents.y && i < params.count) {
        pairs[i] = vec2(src[i], params.alpha * params.list[1].x / 5.0);
    }
}

@compute @workgroup_size(1)
fn finish() {
    for (var i = 0u; i < arrayLength(&dst); i++) {
        dst[i] = pairs[i].x * select(pairs[i].y, f32(stored.shift + 3), pairs[i].x >= 0.0);
    }
}
