// RMSNormalization over the last axis, with a workgroup for each row.

struct Params {
    cols: u32,
    eps: f32,
}

@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read> weight: array<f32>;
@group(0) @binding(2) var<storage, read_write> dst: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

override wg_size: u32 = 64;  // A power of two.
var<workgroup> sums: array<f32, wg_size>;

@compute @workgroup_size(wg_size)
fn rms_norm(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let start = group.x * params.cols;
    var sum = 0.0;
    for (var i = local; i < params.cols; i += wg_size) {
        sum += src[start + i] * src[start + i];
    }
    sums[local] = sum;
    for (var half = wg_size / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if (local < half) { sums[local] += sums[local + half]; }
    }
    workgroupBarrier();

    let scale = 1.0 / sqrt(sums[0] / f32(params.cols) + params.eps);
    for (var i = local; i < params.cols; i += wg_size) {
        dst[start + i] = src[start + i] * scale * weight[i];
    }
}
