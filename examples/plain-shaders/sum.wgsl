/* The sum of a whole array in two passes, with no uniforms. `first` leaves a sum for each of its
   workgroups, and `second`, which is one workgroup, adds those up. */

const THREADS = 128u;

@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> partials: array<f32>;
@group(0) @binding(2) var<storage, read_write> total: f32;

var<workgroup> shared_sums: array<f32, THREADS>;

fn workgroup_sum(thread: u32, own: f32) -> f32 {
    shared_sums[thread] = own;
    var width = THREADS;
    while width > 1u {
        width >>= 1u;
        workgroupBarrier();
        if thread < width {
            shared_sums[thread] += shared_sums[thread + width];
        }
    }
    return workgroupUniformLoad(&shared_sums[0]);
}

struct Ids {
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
}

@compute @workgroup_size(THREADS)
fn first(ids: Ids) {
    var own = 0.0;
    for (var i = ids.group.x * THREADS + ids.thread; i < arrayLength(&values); i += ids.groups.x * THREADS) {
        own += values[i];
    }
    let sum = workgroup_sum(ids.thread, own);
    if ids.thread == 0u { partials[ids.group.x] = sum; }
}

@compute @workgroup_size(THREADS)
fn second(ids: Ids) {
    var own = 0.0;
    for (var i = ids.thread; i < arrayLength(&partials); i += THREADS) {
        own += partials[i];
    }
    let sum = workgroup_sum(ids.thread, own);
    if ids.thread == 0u { total = sum; }
}
