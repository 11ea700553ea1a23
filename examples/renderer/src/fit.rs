//! Moves a mesh's vertices until its silhouettes match given ones, and can learn its texture.

mod colour;

use image::RgbImage;
use tripod_tensor::optim::{Optimizer, Schedule, Sgd};
use tripod_tensor::{Error, Parameter, Result, Rng, Tensor};

use crate::diffusion::Diffusion;
use crate::views::iou;
use crate::{Mesh, Uvs, Views, soft_silhouettes};
use colour::ColourFit;

const VIEWS_PER_STEP: usize = 4;
const MOMENTUM: f64 = 0.8;
/// The blur at the first step and the last. A wide blur gives gradients far from an edge, but it
/// enlarges the silhouettes, which would leave the fit too thin.
const BLUR_IN_PIXELS: [f32; 2] = [0.3, 0.1];
/// How fast roughness decays, at the first step and the last. It smooths folds that no silhouette shows.
const RELAXATION: [f32; 2] = [8.0, 0.5];
/// What the colours' mean squared error counts at the last step, beside the IoU.
const COLOUR_WEIGHT: f32 = 8.0;

/// How a fit goes.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The learning rate falls over this many steps.
    pub steps: usize,
    /// About how far a vertex moves in an early step, in the device's units.
    pub learning_rate: f64,
    /// How far a pull on one vertex spreads to others.
    pub smoothness: f32,
    /// Chooses the views of each step.
    pub seed: u64,
}

/// A fit in progress.
pub struct Fit<'a> {
    views: &'a Views,
    /// Vertices at one position move as one, or the surface would tear at its seams.
    welded: Mesh,
    start: &'a Mesh,
    remap: Vec<u32>,
    rest: Tensor,
    faces: Tensor,
    /// The learnt parameter. Diffusing it gives each vertex's offset.
    latents: Parameter,
    diffusion: Diffusion,
    steps: usize,
    optimizer: Optimizer,
    rng: Rng,
    colour: Option<ColourFit<'a>>,
}

impl<'a> Fit<'a> {
    /// Starts from a mesh whose size is about 1.
    pub fn new(start: &'a Mesh, views: &'a Views, settings: Settings) -> Result<Self> {
        let device = views.silhouettes.device();
        let (welded, remap) = start.welded();
        let (rest, faces) = welded.upload(device)?;
        let latents = Parameter::new(&rest.zeros_like()?);
        let sgd = Sgd::new(settings.learning_rate * (1.0 - MOMENTUM)).momentum(MOMENTUM);
        let schedule = Schedule::cosine(settings.steps as u64, 0.05);
        // A finer mesh needs more edges to cover the same distance.
        let stiffness = settings.smoothness * welded.faces.len() as f32 / 1280.0;
        Ok(Self {
            optimizer: Optimizer::new([latents.clone()], sgd)?.schedule(schedule),
            diffusion: Diffusion::new(device, &welded, stiffness)?,
            steps: settings.steps,
            rng: Rng::new(settings.seed),
            colour: None,
            views,
            welded,
            start,
            remap,
            rest,
            faces,
            latents,
        })
    }

    /// Also matches the views' colours, with a square texture of `side` texels a side, and moves the
    /// vertices to suit it. `uvs` has an entry for each face.
    pub fn with_texture(self, uvs: &[Uvs], side: usize) -> Result<Self> {
        let colour = Some(ColourFit::new(
            self.views,
            &self.faces,
            uvs,
            side,
            self.steps,
        )?);
        Ok(Self { colour, ..self })
    }

    /// Takes a step on a few random views, and returns their soft IoU from before it.
    pub fn step(&mut self) -> Result<f32> {
        let Views {
            cameras,
            silhouettes,
            size,
            ..
        } = self.views;
        let mut order = Vec::from_iter(0..silhouettes.size(0)? as u32);
        self.rng.shuffle(&mut order);
        order.truncate(VIEWS_PER_STEP);
        let chosen = Tensor::from_slice(silhouettes.device(), &order, [order.len()])?;

        let offsets = self.offsets()?;
        let vertices = self.rest.add(&offsets)?;
        let cameras = cameras.select(&chosen)?;
        let screen = cameras.project(&vertices)?;
        let progress = (self.optimizer.steps() as f32 / self.steps as f32).min(1.0);
        let annealed = |[first, last]: [f32; 2]| first * (last / first).powf(progress);
        let sigma = (2.0 * annealed(BLUR_IN_PIXELS) / size[1] as f32).powi(2);
        let seen = soft_silhouettes(&screen, &self.faces, *size, sigma)?;
        let iou = iou(&seen, &silhouettes.index_select(0, &chosen)?)?;
        let mut loss = iou.neg()?;
        if let Some(colour) = &mut self.colour {
            let gradient = colour.step(&vertices, &cameras, &order)?;
            // Colours say nothing of the shape until the texture has taken form.
            let pull = vertices.mul(&gradient)?.sum(..)?;
            loss = pull.mul_add(COLOUR_WEIGHT * progress, &loss)?;
        }

        // One scale for all the vertices keeps the step smooth, where Adam's scale for each would not.
        let mut gradients = loss.backward()?;
        let gradient = gradients.of(&self.latents)?;
        let scale = gradient.square()?.mean(..)?.add(1e-30)?.rsqrt()?;
        let normalised = gradient.mul(&scale)?;
        let roughness = self.latents.tensor().sub(&offsets)?.detach();
        let direction = roughness.mul_add(annealed(RELAXATION), &normalised)?;
        gradients.insert(&self.latents, &direction)?;
        self.optimizer.step(&gradients)?;
        iou.item()
    }

    /// The mesh as it is now, with the vertices and faces that it started with, in their order.
    pub fn mesh(&self) -> Result<Mesh> {
        let offsets = self.offsets()?.to_vec::<f32>()?;
        if !offsets.iter().all(|it| it.is_finite()) {
            return Err(Error::other("the fit diverged; lower the learning rate"));
        }
        let moved = |&vertex: &u32| {
            let (rest, first) = (self.welded.vertices[vertex as usize], 3 * vertex as usize);
            [0, 1, 2].map(|i| rest[i] + f64::from(offsets[first + i]))
        };
        Ok(Mesh {
            vertices: self.remap.iter().map(moved).collect(),
            faces: self.start.faces.clone(),
        })
    }

    /// The texture as it is now, if the fit has one.
    pub fn texture(&self) -> Result<Option<RgbImage>> {
        self.colour.as_ref().map(ColourFit::picture).transpose()
    }

    fn offsets(&self) -> Result<Tensor> {
        self.diffusion.spread(&self.latents.tensor())
    }
}
