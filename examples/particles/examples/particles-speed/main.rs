//! Tripod's and plain Rust's sides of `bench/particles.py`. Particles pass between them in files.

mod plain;

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use tripod::bytemuck::{cast_slice, pod_read_unaligned};
use tripod_particles::{Params, Particle, Simulation, scene};

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Tripod,
    Rust,
}

/// Times some steps, saves the particles, and prints the seconds and the parameters as JSON
#[derive(Parser)]
struct Args {
    side: Side,
    /// The particles that the scene started with
    #[arg(long)]
    particles: u32,
    /// Go on from these particles, and not from the scene's start
    #[arg(long)]
    start: Option<PathBuf>,
    #[arg(long)]
    end: PathBuf,
    #[arg(long)]
    steps: u32,
    #[arg(long)]
    threads: usize,
}

fn tripod(args: &Args, params: Params, start: &[Particle]) -> Result<(f64, Vec<Particle>)> {
    let device = tripod::Options::new().threads(args.threads).open("cpu")?;
    // This compiles the kernels.
    Simulation::new(&device, params, start)?.step()?;
    let mut simulation = Simulation::new(&device, params, start)?;
    let began = Instant::now();
    for _ in 0..args.steps {
        simulation.step()?;
        simulation.poll_count()?;
    }
    simulation.stream.synchronize()?;
    Ok((began.elapsed().as_secs_f64(), simulation.download()?))
}

fn rust(args: &Args, params: Params, start: &[Particle]) -> Result<(f64, Vec<Particle>)> {
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(args.threads);
    Ok(pool.build()?.install(|| {
        let mut simulation = plain::Plain::new(params, start);
        let began = Instant::now();
        for _ in 0..args.steps {
            simulation.step();
        }
        (began.elapsed().as_secs_f64(), simulation.particles)
    }))
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (params, mut start) = scene::cube(args.particles);
    if let Some(path) = &args.start {
        let bytes = fs::read(path)?;
        let particles = bytes.chunks_exact(size_of::<Particle>());
        start = particles.map(pod_read_unaligned).collect();
    }
    let (seconds, end) = match args.side {
        Side::Tripod => tripod(&args, params, &start)?,
        Side::Rust => rust(&args, params, &start)?,
    };
    fs::write(&args.end, cast_slice(&end))?;
    let Params {
        diameter,
        dt,
        stiffness,
        damping,
        side,
        ..
    } = params;
    let params = serde_json::json!({
        "diameter": diameter, "dt": dt, "stiffness": stiffness, "damping": damping, "side": side
    });
    println!(
        "{}",
        serde_json::json!({ "seconds": seconds, "params": params })
    );
    Ok(())
}
