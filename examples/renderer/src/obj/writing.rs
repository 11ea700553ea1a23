//! Writes OBJ files.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{Cursor, Write as _};
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use image::{ImageFormat, RgbImage};
use tripod_atomic_file::AtomicFile;
use tripod_examples::files;

use crate::{Mesh, Uvs};

/// Writes the whole file or none of it.
pub fn write(path: &Path, mesh: &Mesh) -> Result<()> {
    let mut text = vertices(mesh)?;
    for [a, b, c] in &mesh.faces {
        writeln!(text, "f {} {} {}", a + 1, b + 1, c + 1)?;
    }
    files::write(path, text)
}

/// Writes `NAME.obj`, and beside it `NAME.mtl` and the texture `NAME.png`. None of them is replaced
/// until all three are on the disk.
pub fn write_textured(path: &Path, mesh: &Mesh, uvs: &[Uvs], texture: &RgbImage) -> Result<()> {
    let (faces, count) = (mesh.faces.len(), uvs.len());
    ensure!(
        faces == count,
        "the mesh has {faces} faces, but there are UVs for {count}"
    );
    files::check_output(path, &["obj"])?;
    let name = path.file_stem().unwrap_or_default().display();

    let mut png = Cursor::new(Vec::new());
    texture.write_to(&mut png, ImageFormat::Png)?;
    // White, since some programs multiply the texture by it.
    let mtl = format!("newmtl surface\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {name}.png\n");
    let mut obj = format!("mtllib {name}.mtl\n{}", vertices(mesh)?);
    let (mut faces, mut known) = (String::from("usemtl surface\n"), HashMap::new());
    for (face, uvs) in mesh.faces.iter().zip(uvs) {
        faces.push('f');
        for (vertex, [u, v]) in face.iter().zip(uvs) {
            let next = known.len() + 1;
            let index = *known.entry((u.to_bits(), v.to_bits())).or_insert(next);
            if index == next {
                writeln!(obj, "vt {u} {v}")?;
            }
            write!(faces, " {}/{index}", vertex + 1)?;
        }
        faces.push('\n');
    }
    obj += &faces;

    let parts = [
        (path.with_extension("png"), &png.get_ref()[..]),
        (path.with_extension("mtl"), mtl.as_bytes()),
        (path.to_owned(), obj.as_bytes()),
    ];
    let failed = |path: &Path| format!("cannot write {}", path.display());
    let mut staged = Vec::new();
    for (path, bytes) in &parts {
        let mut file = AtomicFile::create(path).with_context(|| failed(path))?;
        let written = file.write_all(bytes).and_then(|()| file.sync());
        written.with_context(|| failed(path))?;
        staged.push((path, file));
    }
    (staged.into_iter()).try_for_each(|(path, file)| file.commit().with_context(|| failed(path)))
}

fn vertices(mesh: &Mesh) -> Result<String> {
    // Eight digits of the mesh's size, however far it is from the origin.
    let decimals = (8.0 - mesh.placement().size.log10()).max(0.0) as usize;
    let mut text = String::new();
    for [x, y, z] in &mesh.vertices {
        writeln!(text, "v {x:.decimals$} {y:.decimals$} {z:.decimals$}")?;
    }
    Ok(text)
}
