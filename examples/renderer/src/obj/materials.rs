//! Loads the MTL files and textures that an OBJ file names.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use image::RgbImage;
use tripod_examples::text::Encoding;
use tripod_examples::{files, picture};

use super::colours::Colours;
use super::mtl::{self, Definition};
use super::{Model, search};
use crate::{Material, Mesh, Texture};

const MAX_MTL_BYTES: u64 = 64 << 20;
/// In all of a model's textures: eight of 8,192 a side.
const MAX_TEXELS: u64 = 1 << 29;
/// What exporters write after `usemtl` for faces that have no material.
const NO_MATERIAL: [&str; 5] = ["", "None", "(null)", "default", "Default"];

pub fn load(
    path: &Path,
    mesh: Mesh,
    mut colours: Colours,
    encoding: Option<&'static Encoding>,
) -> Model {
    let (mut loader, shown) = (
        Loader {
            encoding,
            ..Loader::default()
        },
        path.display(),
    );
    for (fault, line) in &colours.faults {
        loader.warn(format!("{shown}, line {line}: {fault}, so it is ignored"));
    }
    let mut has_libraries = true;
    for record in &colours.libraries {
        has_libraries &= loader.libraries(path, record);
    }

    let mut names = std::mem::take(&mut colours.names);
    let has_materials = names.keys().any(|it| !NO_MATERIAL.contains(&&**it));
    if loader.files.is_empty() && (has_materials || !has_libraries) {
        loader.namesake(path);
    }

    let mut appearance = colours.into_appearance();
    // Some scanners write a library of one material, and no `usemtl`.
    if names.is_empty() && loader.definitions.len() == 1 {
        names.extend(loader.definitions.keys().map(|it| (it.clone(), 0)));
        appearance.face_materials = vec![Some(0); mesh.faces.len()];
    }
    // For each material, how many faces have it, and how many of those have UVs.
    let mut counts = vec![(0, 0); names.len()];
    for (face, material) in appearance.face_materials.iter().enumerate() {
        if let Some((all, mapped)) = material.map(|it| &mut counts[it as usize]) {
            *all += 1;
            *mapped += usize::from(matches!(appearance.uvs.get(face), Some(Some(_))));
        }
    }
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|&(_, index)| index);
    for ((name, _), (all, mapped)) in names.iter().zip(counts) {
        let material = if all > 0 {
            loader.material(name)
        } else {
            Some(Material::default())
        };
        if material.is_none() && has_libraries && !NO_MATERIAL.contains(&&**name) {
            loader.warn(format!(
                "{shown} uses the material `{name:.80}`, which none of its MTL files defines"
            ));
        }
        let material = material.unwrap_or_default();
        if material.texture.is_some() && mapped < all {
            let bare = all - mapped;
            loader.warn(format!(
                "{shown} has no UVs for {bare} of the {all} triangles of `{name:.80}`, so those get no texture"
            ));
        }
        appearance.materials.push(material);
    }
    let has_texture = loader.definitions.values().any(|it| it.0.map.is_some());
    if has_texture && !has_materials && loader.pictures.is_empty() {
        loader.warn(format!(
            "no `usemtl` of {shown} names a material with a texture, so its textures are left out"
        ));
    }
    Model {
        mesh,
        appearance,
        warnings: loader.warnings,
        files: loader.files,
    }
}

#[derive(Default)]
struct Loader {
    /// By name, each with its library.
    definitions: HashMap<String, (Definition, PathBuf)>,
    pictures: HashMap<PathBuf, Option<Arc<RgbImage>>>,
    texels: u64,
    /// What was guessed for the OBJ file, if it is not UTF-8.
    encoding: Option<&'static Encoding>,
    files: Vec<PathBuf>,
    warnings: Vec<String>,
    warned: BTreeSet<String>,
}

impl Loader {
    /// Reads the files of a `mtllib` record, and returns whether it could read them all.
    fn libraries(&mut self, obj: &Path, record: &str) -> bool {
        let folder = obj.parent().unwrap_or(obj);
        // A space parts two names only after `.mtl`, since a name may have spaces too.
        let (lower, mut names, mut start) = (record.to_ascii_lowercase(), Vec::new(), 0);
        for (at, _) in record.match_indices([' ', '\t']) {
            if lower[start..at].trim_end_matches('"').ends_with(".mtl") {
                names.push(record[start..at].trim());
                start = at;
            }
        }
        names.push(record[start..].trim());

        let mut has_all = true;
        for name in names
            .into_iter()
            .take_while(|it| !it.starts_with('#') || it == &record)
        {
            let missing = || anyhow!("cannot find {name:.300}, which {} names", obj.display());
            let found = search::find(folder, name).ok_or_else(missing);
            if let Err(error) = found.and_then(|path| self.library(path)) {
                self.warn(format!("{error:#}"));
                has_all = false;
            }
        }
        has_all
    }

    /// Reads `NAME.mtl` for `NAME.obj`. Renaming both files leaves the old name in `mtllib`.
    fn namesake(&mut self, obj: &Path) {
        let path = obj.with_extension("mtl");
        if path.is_file() && self.library(path.clone()).is_ok() {
            let (obj, path) = (obj.display(), path.display());
            self.warn(format!(
                "{obj} does not name {path}, but takes its materials from there"
            ));
        }
    }

    fn library(&mut self, path: PathBuf) -> Result<()> {
        if self.files.contains(&path) {
            return Ok(());
        }
        let (definitions, fault) = mtl::parse(&files::read_related_text(
            &path,
            MAX_MTL_BYTES,
            &mut self.encoding,
        )?);
        if let Some(fault) = fault {
            self.warn(format!("{}, {fault}, so it is ignored", path.display()));
        }
        // The format searches the libraries in their order.
        for definition in definitions {
            let entry = self.definitions.entry(definition.name.clone());
            entry.or_insert_with(|| (definition, path.clone()));
        }
        self.files.push(path);
        Ok(())
    }

    fn material(&mut self, name: &str) -> Option<Material> {
        let (Definition { colour, map, .. }, library) = self.definitions.remove(name)?;
        let texture = map.and_then(|map| {
            Some(Texture {
                picture: self.picture(&library, &map.file)?,
                scale: map.scale,
                offset: map.offset,
                is_clamped: map.is_clamped,
            })
        });
        Some(Material { colour, texture })
    }

    fn picture(&mut self, library: &Path, name: &str) -> Option<Arc<RgbImage>> {
        let Some(path) = search::find(library.parent()?, name) else {
            let library = library.display();
            self.warn(format!(
                "cannot find the texture {name:.300}, which {library} names; it is left out"
            ));
            return None;
        };
        if let Some(known) = self.pictures.get(&path) {
            return known.clone();
        }
        let read = self.decode(&path);
        let read =
            read.inspect_err(|error| self.warn(format!("{error:#}; the texture is left out")));
        let picture = read.ok().map(Arc::new);
        self.pictures.insert(path.clone(), picture.clone());
        self.files.push(path);
        picture
    }

    fn decode(&mut self, path: &Path) -> Result<RgbImage> {
        let (width, height) = picture::size(path)?;
        let texels = self.texels + u64::from(width) * u64::from(height);
        ensure!(
            texels <= MAX_TEXELS,
            "{} takes the model's textures past the limit of {} million texels",
            path.display(),
            MAX_TEXELS / 1_000_000
        );
        // UVs address the stored pixels.
        let picture = picture::read_as_stored(path)?.0.into_rgb8();
        self.texels = texels;
        Ok(picture)
    }

    fn warn(&mut self, warning: String) {
        // A name from a file must not reach the terminal as an escape sequence.
        let warning = warning.replace(char::is_control, " ");
        if self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }
}
