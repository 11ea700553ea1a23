//! What the command line does not show: losses, gradients, and sizes.

#[path = "../../tests/detector/peers/mod.rs"]
mod peers;

use serde::Deserialize as _;
use serde_json::Value;
use tripod_examples::{files, picture};
use tripod_examples_testing as testing;

use super::*;
use crate::preprocess::{self, Convention, Example, Preprocessor, Resize};

#[test]
fn detr_reproduces_transformers_at_the_pictures_own_size() -> Result<()> {
    let (Some(folder), Some(faces)) = (testing::data("detect/reference"), testing::data("faces"))
    else {
        return Ok(());
    };
    let reference = files::read_text(&folder.join("detr_detections.json"), 1 << 20)?;
    let reference: Value = serde_json::from_str(&reference)?;
    let mut model = Model::open(Path::new("facebook/detr-resnet-50"))?;
    model.architecture.preprocessor.resize = Resize::Never;
    let detector = model.load(&Device::open("cpu")?)?;

    // Its config is also a second source for the names that torchvision's files lack.
    let mut named = crate::coco::categories();
    assert_eq!(named.len(), 90);
    named.retain(|it| !it.is_unnamed());
    assert_eq!(named.len(), 80);
    let classes = &detector.architecture.classes;
    assert!(named.iter().all(|it| classes.contains(it)));

    for (name, folder) in [
        ("chelsea.png", &folder),
        ("coffee.png", &faces),
        ("astronaut.png", &faces),
    ] {
        let photo = picture::read_rgb(&folder.join(name))?;
        let mut found = detector.detect(&photo, None)?;
        found.retain(|it| it.score > 0.5);
        let mut wanted = Vec::<Value>::deserialize(&reference["images"][name])?;
        wanted.sort_by(|a, b| {
            b["score"]
                .as_f64()
                .partial_cmp(&a["score"].as_f64())
                .unwrap()
        });
        assert_eq!(found.len(), wanted.len(), "{name}");
        for (found, wanted) in found.iter().zip(wanted) {
            let class = &detector.architecture.classes[found.class];
            assert_eq!(class.id.to_string(), wanted["label_id"].to_string());
            assert_eq!(class.name, wanted["label"]);
            let [left, top, right, bottom] =
                crate::boxes::rescale(found.rect, preprocess::size(&photo), [1.0; 2]);
            let ours = [
                left.midpoint(right),
                top.midpoint(bottom),
                right - left,
                bottom - top,
                found.score,
            ];
            let mut theirs = Vec::<f32>::deserialize(&wanted["box_cxcywh"])?;
            theirs.push(f32::deserialize(&wanted["score"])?);
            let is_near = ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-4);
            assert!(is_near, "{name}: {ours:?} is not {theirs:?}");
        }
    }
    Ok(())
}

#[test]
fn a_padded_batch_gives_transformers_loss_and_gradient() -> Result<()> {
    let (folder, recorded) = (tempfile::tempdir()?, peers::recorded("detr"));
    peers::save_detr(folder.path());
    let detector = Model::open(folder.path())?.load(&Device::open("cpu")?)?;
    let example = |width, height, boxes: &[_], classes: &[_]| Example {
        picture: (detector.architecture.preprocessor).resize(&peers::picture(width, height)),
        boxes: boxes.to_vec(),
        classes: classes.to_vec(),
    };
    let batch = [
        example(
            100,
            70,
            &[[10.0, 5.0, 50.0, 35.0], [50.0, 30.0, 95.0, 65.0]],
            &[0, 1],
        ),
        example(60, 130, &[[5.0, 60.0, 35.0, 100.0]], &[1]),
    ];
    let losses = detector.losses(&batch, 0)?;
    let loss = losses[0].1.add(&losses[1].1)?.add(&losses[2].1)?;
    let wanted = f32::deserialize(&recorded["loss"])?;
    assert!(
        (loss.item::<f32>()? - wanted).abs() < 1e-4,
        "{loss} is not {wanted}"
    );

    let bias = &detector.store.scope("input_projection").parameters()[1];
    let gradient = loss.backward()?.of(bias)?.to_vec::<f32>()?;
    let wanted = Vec::<f32>::deserialize(&recorded["gradient of the projection's bias"])?;
    let largest = wanted.iter().fold(0.0, |a: f32, b| a.max(b.abs()));
    let is_near = gradient
        .iter()
        .zip(&wanted)
        .all(|(a, b)| (a - b).abs() < 1e-3 * largest);
    assert!(is_near, "{gradient:?} is not {wanted:?}");
    Ok(())
}

#[test]
fn each_convention_gives_its_authors_sizes() -> Result<()> {
    let size_for = |convention, size| {
        let resize = Resize::Within {
            short_side: 800,
            long_side: 1333,
        };
        Preprocessor {
            convention,
            ..Preprocessor::new(resize)
        }
        .size_for(size)
    };
    for [width, height, theirs @ ..] in Vec::<[u32; 6]>::deserialize(peers::recorded("sizes"))? {
        let ours = [Convention::Transformers, Convention::Torchvision]
            .map(|it| size_for(it, [width, height]));
        assert_eq!(ours.as_flattened(), theirs, "{width} by {height}");
    }
    Ok(())
}

#[test]
fn resizing_gives_transformers_bytes() -> Result<()> {
    for (width, height, checksum) in
        Vec::<(u32, u32, u64)>::deserialize(peers::recorded("resized"))?
    {
        let resized = crate::resample::resize(&peers::picture(100, 70), [width, height]);
        let terms = (1..)
            .zip(resized.iter())
            .map(|(place, &it)| place * u64::from(it));
        assert_eq!(terms.sum::<u64>(), checksum, "{width} by {height}");
    }
    Ok(())
}
