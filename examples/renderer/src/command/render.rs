//! `renderer render`.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;
use image::buffer::ConvertBuffer as _;
use image::{ImageFormat, Rgb, RgbImage, RgbaImage};
use tripod_examples::{console, files, picture};
use tripod_tensor::Device;

use super::{animation, model, values};
use crate::{
    Appearance, Camera, Cameras, Lighting, Mesh, PaintedScene, Point, Scene, Size, obj, on_white,
};

#[derive(Parser)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// An OBJ file
    mesh: PathBuf,
    /// A .png or .jpg, or a .gif for a turntable
    #[arg(long, short, value_name = "FILE", default_value = "render.png")]
    out: PathBuf,
    /// In pixels, such as 512 or 640x480
    #[arg(long, default_value = "512", value_parser = values::size)]
    size: Size,
    /// White where the mesh covers a pixel's centre, and black elsewhere
    #[arg(long)]
    silhouette: bool,
    /// One colour for the whole surface, in place of any of its own [default: f2b134]
    #[arg(long, alias = "color", value_name = "RRGGBB", value_parser = values::colour)]
    colour: Option<Rgb<u8>>,
    /// The surface's colours as they are, with no light or shade
    #[arg(long, conflicts_with = "silhouette")]
    unlit: bool,
    /// A transparent background in place of white, in a .png
    #[arg(long, conflicts_with = "silhouette")]
    transparent: bool,
    /// Frames in a turntable's one turn [default: 48]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=1000))]
    frames: Option<u32>,

    /// Degrees round the mesh: 0 looks from +z, and 90 from +x
    #[arg(long, default_value_t = 30.0, value_parser = values::number, help_heading = "Camera")]
    azimuth: f64,
    /// Degrees above the level
    #[arg(long, default_value_t = 20.0, value_parser = values::number, help_heading = "Camera")]
    elevation: f64,
    /// From the eye to what it looks at, in the mesh's units [default: far enough to see it all]
    #[arg(long, value_parser = values::positive, help_heading = "Camera")]
    distance: Option<f64>,
    /// In the mesh's coordinates [default: its centre]
    #[arg(long, value_name = "X,Y,Z", value_parser = values::point, help_heading = "Camera")]
    #[arg(allow_hyphen_values = true)]
    look_at: Option<Point>,
    /// The field of view, in degrees from bottom to top
    #[arg(long, default_value_t = 30.0, value_parser = values::field_of_view)]
    #[arg(help_heading = "Camera")]
    fov: f64,
    /// The mesh stands along z, not y; azimuth 0 then looks from -y
    #[arg(long, help_heading = "Camera")]
    z_up: bool,
}

impl Args {
    /// With every default.
    pub fn new(mesh: &Path, out: &Path) -> Self {
        Self {
            mesh: mesh.to_owned(),
            out: out.to_owned(),
            ..Self::parse_from(["render", "mesh"])
        }
    }
}

pub fn run(device: &Device, args: &Args) -> Result<()> {
    files::check_output(&args.out, &["png", "jpg", "jpeg", "gif"])?;
    let is_turntable = files::extension(&args.out) == "gif";
    ensure!(
        is_turntable || args.frames.is_none(),
        "--frames makes a turntable, so --out must end in .gif"
    );
    ensure!(
        !args.transparent || files::extension(&args.out) == "png",
        "with --transparent, --out must end in .png"
    );
    let is_plain = args.silhouette || args.colour.is_some();
    let (mesh, appearance, parts) = match is_plain {
        true if !args.out.exists() => (obj::read(&args.mesh)?, Default::default(), Vec::new()),
        true => obj::read_model(&args.mesh).map(|it| (it.mesh, Default::default(), it.files))?,
        false => model::read(&args.mesh).map(|it| (it.mesh, it.appearance, it.files))?,
    };
    model::ensure_spared(&parts, "mesh", &args.out)?;
    let placement = mesh.placement();
    let place = |point| {
        let [x, y, z] = placement.to_device(point);
        if args.z_up { [x, z, -y] } else { [x, y, z] }
    };
    let mesh = mesh.moved(place);

    let [width, height] = args.size;
    let mut camera = Camera {
        look_at: args.look_at.map_or([0.0; 3], place),
        field_of_view: args.fov,
        ..Camera::new(0.0, args.elevation, args.azimuth)
    };
    let (radius, aspect) = (mesh.radius(camera.look_at), width as f64 / height as f64);
    camera.distance = match args.distance {
        Some(distance) => distance / placement.size,
        None => camera.distance_to_fit(1.04 * radius, aspect),
    };

    let draw = artist(device, args, &mesh, &appearance)?;
    if is_turntable {
        let count = args.frames.unwrap_or(48);
        let bar = console::progress("rendering", count as usize);
        let frames = bar.wrap_iter(0..count).map(|frame| {
            let azimuth = camera.azimuth + 360.0 * f64::from(frame) / f64::from(count);
            Ok((on_white(&draw(Camera { azimuth, ..camera })?), 60))
        });
        animation::save(&args.out, frames)?;
    } else if args.transparent {
        let mut png = Cursor::new(Vec::new());
        draw(camera)?.write_to(&mut png, ImageFormat::Png)?;
        files::write(&args.out, png.get_ref())?;
    } else {
        picture::save(&args.out, &on_white(&draw(camera)?))?;
    }
    console::note(format_args!(
        "wrote {}: {} triangles, from a distance of {}",
        args.out.display(),
        mesh.faces.len(),
        (camera.distance * placement.size) as f32
    ));
    Ok(())
}

type Artist<'a> = Box<dyn Fn(Camera) -> Result<RgbaImage> + 'a>;

/// Uploads what the kind of picture needs, and returns what draws it.
fn artist<'a>(
    device: &'a Device,
    args: &'a Args,
    mesh: &Mesh,
    appearance: &Appearance,
) -> Result<Artist<'a>> {
    let colour = args.colour.unwrap_or(model::PLAIN);
    if args.unlit || args.transparent || !appearance.is_plain(mesh) {
        let scene = PaintedScene::new(device, mesh, appearance, colour)?;
        let lighting = if args.unlit {
            Lighting::Unlit
        } else {
            Lighting::Lit
        };
        return Ok(Box::new(move |camera| {
            Ok(scene.draw(&camera, args.size, lighting)?)
        }));
    }
    let scene = Scene::new(device, mesh)?;
    Ok(Box::new(move |camera| {
        if !args.silhouette {
            return Ok(scene.shaded(&camera, args.size, colour)?.convert());
        }
        let covered = scene.silhouettes(&Cameras::new(device, &[camera])?, args.size)?;
        let (covered, [width, height]) = (covered.to_vec::<bool>()?, args.size);
        let pixel = |x, y| Rgb([255 * u8::from(covered[y as usize * width + x as usize]); 3]);
        Ok(RgbImage::from_fn(width as u32, height as u32, pixel).convert())
    }))
}
