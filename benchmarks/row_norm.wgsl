// RMSNormalization with a workgroup of 64 for each row, in a form that wgsl_reflect runs without complaint.

struct Params { cols: u32, eps: f32 }

@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read> weight: array<f32>;
@group(0) @binding(2) var<storage, read_write> dst: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

var<workgroup> sums: array<f32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let start = group.x * params.cols;
    var sum = 0.0;
    for (var i = local; i < params.cols; i += 64u) {
        let x = src[start + i];
        sum += x * x;
    }
    sums[local] = sum;
    workgroupBarrier();
    for (var half = 32u; half > 0u; half /= 2u) {
        if (local < half) { sums[local] += sums[local + half]; }
        workgroupBarrier();
    }
    let scale = 1.0 / sqrt(sums[0] / f32(params.cols) + params.eps);
    for (var i = local; i < params.cols; i += 64u) {
        dst[start + i] = src[start + i] * scale * weight[i];
    }
}
