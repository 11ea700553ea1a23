// What the other files share. It has no entry point.
const HEAVY = 10.0;

struct Motion { position: vec3f, velocity: vec3f }
struct Particle { motion: Motion, mass: f32, id: u32 }
struct Found { least_id: u32, count: atomic<u32>, items: array<Particle> }
