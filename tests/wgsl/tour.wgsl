// Every construct of the language that naga compiles, with each name used above its declaration.
enable f16;
requires readonly_and_readwrite_storage_textures,;
diagnostic(off, derivative_uniformity);

@compute @workgroup_size(SIDE, side * 2, 1,)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u,) {
    const SIDE = 3; /* a /* nested */ comment // that ends here */ ;;
    const_assert SIDE == 3;
    var<function> réflexion: array<vec2<u32>, (1 << 2)>= array<vec2<u32>, 4>();
    var 朝焼け: vec2<i32>=vec2(0x1F, 0);
    let pointer = &réflexion[lane % 4u];
    (*pointer).x += 1u; *pointer = pointer.yx; réflexion[0].y >>= 1u; 朝焼け.x--;
    _ = 0x1.8p1f + 0X.8p0 + 0x1p-2 + 1e3f + .5 + 2. + 3f + f32(1.5h);
    for (var i = 0u; i < 4u; i++) { if i == 1u { continue; } else if (i > 2u) { break; } else {} }
    for (;;) { break; }
    for (bump(&朝焼け); 朝焼け.y < 2; bump(&朝焼け)) {}
    while 朝焼け.x > 0 { 朝焼け.x -= 8; }
    loop {
        let step = 2;
        continuing { let next = 朝焼け.y + step; 朝焼け.y = next; break if next >= 8; }
    }
    switch lane {
        case 0u, 1u,: { tile[lane] = Cell(); }
        case 2u, default { atomicAdd(&counts.total, 1u); }
    }
    switch (group.x) { default: {} }
    { let lane = ~lane & 3u; counts.each[lane] = select(0u, 1u, !(lane < 1u || lane > 2u)); }
    textureStore(canvas, vec2(0, 0), vec4(-(-1.0)));
    return;
}

fn bump(value: ptr<function, vec2<i32>>) { (*value).y++; }

@vertex fn corner(@location(0) at: vec2f) -> Varying { return Varying(vec4(at, 0, 1), 1u); }

@fragment @diagnostic(off, derivative_uniformity)
fn shade(in: Varying) -> @location(0) vec4<f32> {
    if in.tag == 0u { discard; }
    return textureSample(picture, filtering, in.position.xy) * tint();
}

@must_use fn tint() -> vec4f { return vec4(shades[1]); }

struct Varying { @builtin(position) @invariant position: vec4f, @location(0) @interpolate(flat) tag: u32 }
struct Cell { @size(16) weight: f16, @align(32) turn: mat2x2<f32>, };
struct Counts { total: atomic<u32>, each: array<u32> }
alias Tile = array<Cell, SIDE * SIDE>;

@group(0) @binding(SIDE - 4) var<storage, read_write> counts: Counts;
@group(1) @binding(0) var picture: texture_2d<f32>;
@group(1) @binding(1) var filtering: sampler;
@group(1) @binding(2) var canvas: texture_storage_2d<rgba8unorm, write>;
var<workgroup> tile: Tile;
var<private> shades = array(0.25, 0.5);
@id(7) override side = 2;
const SIDE = 4;
const_assert(SIDE > 2);
