//! A renderer that owns a wgpu device, shares it with Tripod, and draws the simulation's buffer.
//! Neither the particles nor their count come to the host.

use anyhow::{Context as _, Result};
use image::RgbImage;
use tripod::wgpu_31::{self, wgpu};
use wgpu::{TextureFormat, TextureUsages};

use crate::{Particle, Simulation};

/// The picture's side. wgpu copies rows that are a multiple of 256 bytes.
const SIZE: u32 = 640;
const SAMPLES: u32 = 4;
const COLOUR: TextureFormat = TextureFormat::Rgba8UnormSrgb;
const DEPTH: TextureFormat = TextureFormat::Depth32Float;

/// The part of an application that draws. Only `share` and `draw` know of Tripod.
pub struct Renderer {
    adapter: wgpu::Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Renderer {
    /// Opens wgpu's default adapter.
    pub fn new() -> Result<Self> {
        let settings = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        let instance = wgpu::Instance::new(settings);
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()));
        let adapter = adapter.context("wgpu found no adapter to draw with")?;
        let (device, queue) =
            pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
                required_features: adapter.features() & wgpu_31::FEATURES,
                required_limits: adapter.limits(),
                ..Default::default()
            }))?;
        Ok(Self {
            adapter,
            device,
            queue,
        })
    }

    /// Opens Tripod on the renderer's device and queue.
    pub fn share(&self) -> tripod::Result<tripod::Device> {
        wgpu_31::open(&self.adapter, &self.device, &self.queue)
    }

    /// Draws a simulation that runs on the [shared](Self::share) device, after its queued steps.
    pub fn draw(&self, simulation: &Simulation) -> Result<RgbImage> {
        let stream = &simulation.stream;
        // The arguments of `draw_indirect`: four vertices, and an instance for each particle.
        let mut arguments = stream.upload(&[4, 0, 0, 0])?;
        stream.copy(&simulation.count, arguments.slice_mut(1..2)?)?;
        let mut pixels = stream.alloc::<u8>((4 * SIZE * SIZE) as usize)?;

        let pipeline = self.pipeline(simulation);
        let particles = &simulation.particles;
        let buffers = [particles.into(), (&arguments).into(), (&mut pixels).into()];
        // What the closure submits is ordered like a launch.
        wgpu_31::lend(stream, buffers, |_, [particles, arguments, pixels]| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let picture = self.render(&mut encoder, |pass| {
                // An empty buffer is lent as `None`.
                if let (Some(particles), Some(arguments)) = (particles, arguments) {
                    pass.set_pipeline(&pipeline);
                    pass.set_vertex_buffer(0, particles);
                    pass.draw_indirect(arguments.buffer(), arguments.offset());
                }
            });
            let pixels = pixels.expect("the picture has pixels");
            let to = wgpu::TexelCopyBufferInfo {
                buffer: pixels.buffer(),
                layout: wgpu::TexelCopyBufferLayout {
                    offset: pixels.offset(),
                    bytes_per_row: Some(4 * SIZE),
                    rows_per_image: None,
                },
            };
            encoder.copy_texture_to_buffer(picture.as_image_copy(), to, picture.size());
            self.queue.submit([encoder.finish()]);
        })?;

        let pixels = stream.download(&pixels)?;
        let rgb = pixels.chunks(4).flat_map(|rgba| &rgba[..3]).copied();
        RgbImage::from_vec(SIZE, SIZE, rgb.collect()).context("the picture is too short")
    }

    fn pipeline(&self, simulation: &Simulation) -> wgpu::RenderPipeline {
        let shader = wgpu::include_wgsl!("renderer.wgsl");
        let module = &self.device.create_shader_module(shader);
        let options = wgpu::PipelineCompilationOptions {
            constants: &[
                ("DIAMETER", simulation.params.diameter.into()),
                ("TOTAL", simulation.particles.len() as f64),
            ],
            ..Default::default()
        };
        let descriptor = wgpu::RenderPipelineDescriptor {
            label: Some("spheres"),
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: options.clone(),
                buffers: &[Some(wgpu::VertexBufferLayout {
                    array_stride: size_of::<Particle>() as u64,
                    step_mode: wgpu::VertexStepMode::Instance,
                    // A particle starts with its position and its id.
                    attributes: &wgpu::vertex_attr_array![0 => Float32x3, 1 => Uint32],
                })],
            },
            primitive: wgpu::PrimitiveState {
                topology: wgpu::PrimitiveTopology::TriangleStrip,
                ..Default::default()
            },
            depth_stencil: Some(wgpu::DepthStencilState {
                format: DEPTH,
                depth_write_enabled: Some(true),
                depth_compare: Some(wgpu::CompareFunction::Less),
                stencil: Default::default(),
                bias: Default::default(),
            }),
            multisample: wgpu::MultisampleState {
                count: SAMPLES,
                ..Default::default()
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: options,
                targets: &[Some(COLOUR.into())],
            }),
            multiview_mask: None,
            cache: None,
        };
        self.device.create_render_pipeline(&descriptor)
    }

    /// Records a pass that draws on white, and returns the texture that it draws into.
    fn render(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        draw: impl FnOnce(&mut wgpu::RenderPass<'_>),
    ) -> wgpu::Texture {
        let picture = self.texture(COLOUR, 1, TextureUsages::COPY_SRC);
        let [colour, depth] = [COLOUR, DEPTH].map(|format| {
            let texture = self.texture(format, SAMPLES, TextureUsages::empty());
            texture.create_view(&Default::default())
        });
        draw(&mut encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &colour,
                depth_slice: None,
                resolve_target: Some(&picture.create_view(&Default::default())),
                ops: cleared(wgpu::Color::WHITE),
            })],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &depth,
                depth_ops: Some(cleared(1.0)),
                stencil_ops: None,
            }),
            ..Default::default()
        }));
        picture
    }

    fn texture(&self, format: TextureFormat, samples: u32, usage: TextureUsages) -> wgpu::Texture {
        self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d {
                width: SIZE,
                height: SIZE,
                depth_or_array_layers: 1,
            },
            mip_level_count: 1,
            sample_count: samples,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: usage | TextureUsages::RENDER_ATTACHMENT,
            view_formats: &[],
            texture_binding_view_dimension: None,
        })
    }
}

fn cleared<T>(value: T) -> wgpu::Operations<T> {
    wgpu::Operations {
        load: wgpu::LoadOp::Clear(value),
        store: wgpu::StoreOp::Store,
    }
}
