//! DETR's set loss: each object is matched with one query, and the other queries learn "no object".

use tripod_tensor::loss::{ClassOptions, Reduction, cross_entropy, l1};
use tripod_tensor::{REST, Result, Tensor};

use super::matching::assign;
use super::{Prediction, centred, corners};
use crate::boxes;
use crate::model::{Losses, gather_rows};
use crate::preprocess::Example;

/// The paper's weights, beside 1 for the class. The matching and the loss share them.
const L1_WEIGHT: f32 = 5.0;
const GIOU_WEIGHT: f32 = 2.0;
/// Most queries have no object, so each counts for less.
const NO_OBJECT_WEIGHT: f32 = 0.1;

pub(super) fn losses(prediction: &Prediction, batch: &[Example]) -> Result<Losses> {
    let ([images, queries, labels], device) =
        (prediction.logits.dims()?, prediction.logits.device());
    let (logits, boxes) = (
        prediction.logits.reshape([REST, labels])?,
        prediction.boxes.reshape([REST, 4])?,
    );
    let probabilities = logits.detach().softmax(1)?.to_vec::<f32>()?;
    let predicted = boxes::download(&boxes)?;

    let (mut classes, mut rows, mut wanted) = (
        vec![labels as u32 - 1; images * queries],
        Vec::new(),
        Vec::new(),
    );
    for (image, example) in batch.iter().enumerate() {
        let relative = |&it| centred(boxes::rescale(it, example.picture.size(), [1.0; 2]));
        let objects = Vec::from_iter(example.boxes.iter().map(relative));
        let cost = |object: usize, query: usize| {
            let row = image * queries + query;
            let (a, b) = (predicted[row], objects[object]);
            let distance: f32 = (0..4).map(|it| (a[it] - b[it]).abs()).sum();
            L1_WEIGHT * distance
                - GIOU_WEIGHT * boxes::generalised_iou(corners(a), corners(b))
                - probabilities[row * labels + example.classes[object]]
        };
        for [object, query] in assign([objects.len(), queries], &cost) {
            classes[image * queries + query] = example.classes[object] as u32;
            rows.push(image * queries + query);
            wanted.push(objects[object]);
        }
    }

    let mut weights = vec![1.0; labels];
    weights[labels - 1] = NO_OBJECT_WEIGHT;
    let options = ClassOptions::new(Reduction::Mean).weights(&Tensor::new(device, weights)?);
    let class = cross_entropy(&logits, &Tensor::new(device, classes)?, options)?;

    let objects = rows.len().max(1) as f32;
    let (matched, wanted) = (
        gather_rows(&boxes, rows.into_iter())?,
        boxes::upload(device, &wanted)?,
    );
    let distance = l1(&matched, &wanted, Reduction::Sum)?;
    let gap = generalised_iou(&matched, &wanted)?
        .mul_add(-1, 1)?
        .sum(..)?;
    Ok(vec![
        ("class", class),
        ("box", distance.mul(L1_WEIGHT / objects)?),
        ("giou", gap.mul(GIOU_WEIGHT / objects)?),
    ])
}

/// [`boxes::generalised_iou`] with a gradient, for rows of a centre and a size.
fn generalised_iou(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let area = |size: Tensor| size.select(1, 0)?.mul(size.select(1, 1)?);
    let parts = |it: &Tensor| -> Result<_> {
        let (centre, size) = (it.narrow(1, 0, 2)?, it.narrow(1, 2, 2)?);
        Ok([
            size.mul_add(-0.5, &centre)?,
            size.mul_add(0.5, &centre)?,
            area(size)?,
        ])
    };
    let ([a_low, a_high, a_area], [b_low, b_high, b_area]) = (parts(a)?, parts(b)?);
    let both = area(
        a_high
            .minimum(&b_high)?
            .sub(a_low.maximum(&b_low)?)?
            .relu()?,
    )?;
    let hull = area(a_high.maximum(&b_high)?.sub(a_low.minimum(&b_low)?)?)?;
    let either = a_area.add(b_area)?.sub(&both)?;
    both.div(&either)?.add(either.div(hull)?)?.sub(1)
}

#[cfg(test)]
mod tests {
    use image::RgbImage;
    use tripod_tensor::Device;

    use super::*;
    use crate::preprocess::{Preprocessor, Resize};

    #[test]
    fn matches_each_object_with_the_cheapest_query() -> Result<()> {
        let device = Device::open("cpu")?;
        let example = Example {
            picture: Preprocessor::new(Resize::Never).resize(&RgbImage::new(8, 4)),
            boxes: vec![[0.0, 0.0, 2.0, 2.0], [4.0, 2.0, 8.0, 4.0]],
            classes: vec![0, 0],
        };
        // The first query is exact, the second is spare, and the third touches its object's corner.
        let boxes = [
            [0.75, 0.75, 0.5, 0.5],
            [0.9, 0.1, 0.1, 0.1],
            [0.375, 0.75, 0.25, 0.5],
        ];
        let logits = [[3f32.ln(), 0.0], [0.0, 0.0], [0.0, 0.0]];
        let prediction = Prediction {
            logits: Tensor::new(&device, [logits])?,
            boxes: Tensor::new(&device, [boxes])?,
        };
        let class = ((4f32 / 3.0).ln() + 1.1 * 2f32.ln()) / 2.1;
        let losses = losses(&prediction, &[example])?;
        for ((name, loss), wanted) in losses.iter().zip([class, 5.0 * 0.75 / 2.0, 1.5]) {
            assert!(
                (loss.item::<f32>()? - wanted).abs() < 1e-6,
                "{name}: {loss}"
            );
        }
        Ok(())
    }
}
