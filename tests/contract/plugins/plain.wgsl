// Nothing here is Jinja's: {{ not a variable }} {% nor a tag %}
struct Scale { flip: i32, factors: array<vec4<f32>, 2> }
struct Settings { _pad: u32, scale: Scale }

@group(0) @binding(0) var<storage, read_write> results: array<f32>;
@group(2) @binding(5) var<storage, read> source: array<f32>;
@group(2) @binding(1) var<uniform> settings: Settings;
@group(3) @binding(0) var<uniform> offset: f32;
@group(1) @binding(0) var<storage, read> unused: array<u32>;

@compute @workgroup_size(8, 4)
fn triple(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let i = group.x * 32u + local;
    if (i < arrayLength(&results)) {
        results[i] = source[i] * settings.scale.factors[1].y * f32(settings.scale.flip) + offset;
    }
}
