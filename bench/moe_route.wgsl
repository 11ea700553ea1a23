// Language models: each workgroup sends one of n tokens to its best experts, weighted by a softmax over those.
struct Route {
    expert: u32,
    weight: f32,
}

const EXPERTS = 128u;
const TOP = 8u;
const THREADS = 64u;
const LOWEST = -3.0e38;

@group(0) @binding(0) var<storage, read> logits: array<f32>; // [token][EXPERTS]
@group(0) @binding(1) var<storage, read_write> routes: array<Route>; // [token][TOP], the best first
@group(0) @binding(2) var<uniform> n: u32;

struct Candidate {
    logit: f32,
    expert: u32,
}

var<workgroup> remaining: array<f32, EXPERTS>;
var<workgroup> partial: array<Candidate, THREADS>;
var<workgroup> chosen: array<Candidate, TOP>;

// A tie goes to the lower expert.
fn better(a: Candidate, b: Candidate) -> Candidate {
    if b.logit > a.logit || (b.logit == a.logit && b.expert < a.expert) {
        return b;
    }
    return a;
}

@compute @workgroup_size(THREADS)
fn moe_route(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
    let token = group.x;
    if token >= n {
        return;
    }
    for (var expert = lane; expert < EXPERTS; expert += THREADS) {
        remaining[expert] = logits[token * EXPERTS + expert];
    }
    for (var rank = 0u; rank < TOP; rank++) {
        var best = Candidate(LOWEST, EXPERTS);
        for (var expert = lane; expert < EXPERTS; expert += THREADS) {
            best = better(best, Candidate(remaining[expert], expert));
        }
        partial[lane] = best;
        workgroupBarrier();
        for (var stride = THREADS / 2u; stride > 0u; stride >>= 1u) {
            if lane < stride {
                partial[lane] = better(partial[lane], partial[lane + stride]);
            }
            workgroupBarrier();
        }
        if lane == 0u {
            chosen[rank] = partial[0];
            remaining[partial[0].expert] = LOWEST;
        }
        workgroupBarrier();
    }
    if lane < TOP {
        let top = chosen[0].logit;
        var total = 0.0;
        for (var rank = 0u; rank < TOP; rank++) {
            total += exp(chosen[rank].logit - top);
        }
        routes[token * TOP + lane] = Route(chosen[lane].expert, exp(chosen[lane].logit - top) / total);
    }
}
