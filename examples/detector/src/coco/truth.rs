//! Reads a COCO file of images and their true boxes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tripod_examples::console::note;

use super::json::Document;
use super::lenient::{Id, Number, four};
use crate::problems::Problems;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "CategoryJson")]
pub struct Category {
    pub id: Id,
    pub name: String,
}

impl Category {
    /// With transformers' name for a class that has none.
    pub fn unnamed(id: Id) -> Self {
        let name = format!("LABEL_{id}");
        Self { id, name }
    }

    pub fn is_unnamed(&self) -> bool {
        *self == Self::unnamed(self.id.clone())
    }
}

/// For a message.
pub fn names<'a>(categories: impl IntoIterator<Item = &'a Category>) -> String {
    Vec::from_iter(categories.into_iter().map(|it| it.name.as_str())).join(", ")
}

#[derive(Clone, Debug)]
pub struct Annotation {
    /// What to call it in a message.
    pub name: String,
    /// An index into [`Truth::categories`].
    pub category: usize,
    /// Left, top, width and height.
    pub bbox: [f64; 4],
    /// Decides the size class in scoring. It is often the outline's, and not the box's.
    pub area: f64,
    pub is_crowd: bool,
}

#[derive(Clone, Debug)]
pub struct Image {
    pub id: Id,
    pub file_name: String,
    /// Width and height, if the file gives them.
    pub size: Option<[u32; 2]>,
    pub annotations: Vec<Annotation>,
}

pub struct Truth {
    pub path: PathBuf,
    pub images: Vec<Image>,
    pub categories: Vec<Category>,
}

// Only the fields that matter here are declared, so the others may be of any type.
#[derive(Deserialize)]
#[serde(expecting = "an object with `images`, `annotations` and `categories`")]
struct FileJson {
    images: Vec<ImageJson>,
    annotations: Option<Vec<AnnotationJson>>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
#[serde(expecting = "a category")]
struct CategoryJson {
    id: Id,
    name: Option<Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "an image")]
struct ImageJson {
    id: Id,
    file_name: Option<String>,
    width: Option<Number>,
    height: Option<Number>,
}

#[derive(Deserialize)]
#[serde(expecting = "an annotation")]
struct AnnotationJson {
    id: Option<Id>,
    image_id: Id,
    category_id: Id,
    bbox: Option<Vec<Number>>,
    area: Option<Number>,
    iscrowd: Option<Number>,
}

impl Truth {
    /// Whatever contradicts the rest of the file is left out, and added to `problems`.
    pub fn read(path: &Path, problems: &mut Problems) -> Result<Self> {
        let (document, name) = (Document::read(path)?, path.display());
        ensure!(
            !document.is_list(),
            "{name} is a list, as results are: true boxes come in an object with `images`, \
             `annotations` and `categories`"
        );
        let file: FileJson = document.parse("COCO annotations")?;

        let mut problem = |what: String| problems.add(format!("{name}: {what}"));
        let (images, image_index) = distinct(file.images, |it| &it.id, "images", &mut problem);
        let (categories, category_index) =
            distinct(file.categories, |it| &it.id, "categories", &mut problem);
        let mut images: Vec<Image> = images.into_iter().map(Image::from).collect();

        for (place, json) in file.annotations.into_iter().flatten().enumerate() {
            let name = match &json.id {
                Some(id) => format!("annotation {id}"),
                None => format!("the annotation at index {place}"),
            };
            let (image_id, category_id) = (&json.image_id, &json.category_id);
            let Some(&image) = image_index.get(image_id) else {
                problem(format!(
                    "{name} has image_id {image_id}, which is not in `images`"
                ));
                continue;
            };
            let Some(&category) = category_index.get(category_id) else {
                problem(format!(
                    "{name} has category_id {category_id}, which is not in `categories`"
                ));
                continue;
            };
            let Some(bbox) = json.bbox.as_deref().and_then(four) else {
                problem(format!("{name} has no `bbox` of [x, y, width, height]"));
                continue;
            };
            images[image].annotations.push(Annotation {
                name,
                category,
                bbox,
                area: json.area.map_or(bbox[2] * bbox[3], |it| it.0),
                is_crowd: json.iscrowd.is_some_and(|it| it.0 != 0.0),
            });
        }
        Ok(Self {
            path: path.to_owned(),
            images,
            categories,
        })
    }

    /// The indexes of the categories that have a box to learn from. Roboflow's parent category,
    /// for one, has none.
    pub fn used_categories(&self) -> Vec<usize> {
        let mut is_used = vec![false; self.categories.len()];
        for annotation in self.images.iter().flat_map(|it| &it.annotations) {
            is_used[annotation.category] |= !annotation.is_crowd;
        }
        (0..is_used.len()).filter(|&it| is_used[it]).collect()
    }

    /// This file's id for each of a model's classes. They are matched by name, because tools
    /// number the categories of each split anew.
    pub fn ids_of(&self, classes: &[Category]) -> Vec<Option<Id>> {
        let used = self.used_categories();
        let id_of = |class: &Category| {
            let named = (self.categories.iter().enumerate()).filter(|it| it.1.name == class.name);
            let best = named.max_by_key(|(index, it)| (used.contains(index), it.id == class.id));
            let by_id = || {
                self.categories
                    .iter()
                    .find(|it| class.is_unnamed() && it.id == class.id)
            };
            best.map(|it| it.1).or_else(by_id).map(|it| it.id.clone())
        };
        if classes.iter().all(Category::is_unnamed) {
            let path = self.path.display();
            note(format!(
                "the model has no class names, so its labels are taken for the category ids of {path}"
            ));
        }
        classes.iter().map(id_of).collect()
    }
}

impl From<CategoryJson> for Category {
    fn from(CategoryJson { id, name }: CategoryJson) -> Self {
        let name = name.map(|it| {
            it.as_str()
                .map_or(it.to_string(), |text| text.trim().into())
        });
        let name = name.filter(|it| !it.is_empty()).unwrap_or(id.to_string());
        Self { id, name }
    }
}

impl From<ImageJson> for Image {
    fn from(json: ImageJson) -> Self {
        let size = json.width.zip(json.height);
        let size = size.map(|(width, height)| [width.0 as u32, height.0 as u32]);
        Self {
            id: json.id,
            file_name: json.file_name.unwrap_or_default(),
            // Some converters write 0 for a size that they do not know.
            size: size.filter(|it| !it.contains(&0)),
            annotations: Vec::new(),
        }
    }
}

/// The first item with each id, and the index of each id among those.
fn distinct<T>(
    items: Vec<T>,
    id_of: impl Fn(&T) -> &Id,
    plural: &str,
    problem: &mut impl FnMut(String),
) -> (Vec<T>, HashMap<Id, usize>) {
    let (mut kept, mut index) = (Vec::new(), HashMap::new());
    for item in items {
        let id = id_of(&item);
        if index.contains_key(id) {
            problem(format!("two {plural} have the id {id}"));
        } else {
            index.insert(id.clone(), kept.len());
            kept.push(item);
        }
    }
    (kept, index)
}
