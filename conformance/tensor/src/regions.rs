//! RoIAlign and non-maximum suppression.

use tripod_tensor::{Rng, RoiAlignOptions, Tensor};

use crate::check::{Check, cases, equal, fails};
use crate::compare::{Array, TOLERANCE, differentiable, noise, upload, upload_strided};
use crate::target::Target;

cases!(
    roi_align_in_each_mode,
    roi_align_of_many_channels_and_regions,
    roi_align_of_wild_boxes_reads_nothing_stray,
    roi_align_reports_a_bad_image,
    roi_align_of_nothing_and_of_nonsense,
    nms_matches_the_greedy_rule,
    nms_keeps_an_iou_that_equals_the_threshold,
    nms_rounds_each_step_as_torchvision_does,
    nms_keeps_the_lower_index_on_equal_scores,
    nms_of_nothing_and_of_nonsense,
);

const SCALE: f32 = 0.25;

/// Sample by sample, as Mask R-CNN defines it.
fn pooled(
    features: &Array,
    rois: &[[f32; 5]],
    bins: [usize; 2],
    samples: usize,
    is_aligned: bool,
) -> Array {
    let &[_, channels, height, width] = features.shape() else {
        unreachable!("features have four axes");
    };
    // Each sample of a bin along an axis, as its two cells with their shares of the mean.
    let taps = |from: f32, to: f32, bin: usize, bins: usize, cells: usize| {
        let start = f64::from(from * SCALE) - if is_aligned { 0.5 } else { 0.0 };
        let size = f64::from((to - from) * SCALE);
        let size = if is_aligned { size } else { size.max(1.0) } / bins as f64;
        let count = if samples == 0 {
            size.ceil() as usize
        } else {
            samples
        };
        let places =
            (0..count).map(|it| start + size * (bin as f64 + (it as f64 + 0.5) / count as f64));
        let on_map = places.filter(|it| (-1.0..=cells as f64).contains(it));
        let pairs = on_map
            .map(|it| it.clamp(0.0, cells as f64 - 1.0))
            .flat_map(|it| [(it.floor(), 1.0 - it.fract()), (it.ceil(), it.fract())]);
        Vec::from_iter(pairs.map(|(cell, share)| (cell as usize, share / count as f64)))
    };
    let mut result = Array::zeros(&[rois.len(), channels, bins[0], bins[1]][..]);
    for (roi, &[image, left, top, right, bottom]) in rois.iter().enumerate() {
        for (y, x) in (0..bins[0]).flat_map(|y| (0..bins[1]).map(move |x| (y, x))) {
            for (row, row_share) in taps(top, bottom, y, bins[0], height) {
                for (column, column_share) in taps(left, right, x, bins[1], width) {
                    for channel in 0..channels {
                        let value = features[[image as usize, channel, row, column]];
                        result[[roi, channel, y, x]] += row_share * column_share * value;
                    }
                }
            }
        }
    }
    result
}

fn rows(on: &Target, rois: &[[f32; 5]]) -> tripod_tensor::Result<Tensor> {
    let values = rois.as_flattened();
    upload_strided(
        on,
        &Array::from_shape_fn(&[rois.len(), 5][..], |at| values[at[0] * 5 + at[1]].into()),
    )
}

fn check_pooling(
    on: &Target,
    shape: [usize; 4],
    rois: &[[f32; 5]],
    bins: [usize; 2],
    (samples, is_aligned): (usize, bool),
) -> Check {
    let rois = &Vec::from_iter(rois.iter().map(|roi| roi.map(|it| on.round(it))));
    let options = RoiAlignOptions::new(bins, SCALE)
        .samples(samples)
        .aligned(is_aligned);
    differentiable(
        on,
        [noise(&shape, 1)],
        |[features]| features.roi_align(&rows(on, rois)?, options),
        |[features]| pooled(features, rois, bins, samples, is_aligned),
    )
    .map_err(|stop| stop.about(format!("{options:?}")))
}

fn roi_align_in_each_mode(on: &Target) -> Check {
    // Inside, over each edge, tiny, reversed, outside, far larger than the map, and of whole bins.
    let rois = [
        [1.0, 3.1, 2.2, 21.7, 15.3],
        [0.0, -9.3, -6.1, 8.2, 7.7],
        [1.0, 15.2, 9.9, 37.1, 27.3],
        [0.0, 10.1, 10.2, 10.9, 11.3],
        [0.0, 20.3, 14.1, 5.2, 3.3],
        [1.0, 90.0, 80.0, 120.0, 99.0],
        [0.0, -170.3, -150.2, 260.1, 190.7],
        [1.0, 2.0, 0.0, 26.0, 16.0],
    ];
    for mode in [(2, false), (0, false), (3, true), (0, true)] {
        check_pooling(on, [2, 3, 5, 7], &rois, [2, 3], mode)?;
    }
    Ok(())
}

fn roi_align_of_many_channels_and_regions(on: &Target) -> Check {
    check_pooling(
        on,
        [1, 67, 2, 3],
        &[[0.0, 0.7, 0.3, 9.1, 6.2]],
        [2, 1],
        (2, true),
    )?;
    let roi = |index: u8| f32::from(index) / 11.0;
    let rois = Vec::from_iter(
        (0..67)
            .map(roi)
            .map(|it| [0.0, it, it / 2.0, it + 5.3, 7.1]),
    );
    check_pooling(on, [1, 1, 2, 3], &rois, [1, 1], (0, false))
}

fn roi_align_of_wild_boxes_reads_nothing_stray(on: &Target) -> Check {
    let features = on.noise(&[1, 2, 3, 5], 2);
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let rois = [
        [0.0, 1.0, 2.0, 14.0, 9.0],
        [0.0, nan, nan, nan, nan],
        [0.0, 1.0, 1.0, 9.0, nan],
        [0.0, -infinity, 1.0, infinity, 9.0],
        [0.0, f32::MIN, f32::MIN, f32::MAX, f32::MAX],
        [0.0, -1e9, -1e9, 3e9, 3e9],
        [0.0, 0.0, 0.0, 1e25, 1e25],
    ];
    for samples in [0, 2] {
        let input = upload(on, &features)?.requires_grad()?;
        let options = RoiAlignOptions::new(2, SCALE).samples(samples);
        let output = input.roi_align(&rows(&on.in_f32(), &rois)?, options)?;
        let expected = pooled(&features, &rois[..1], [2, 2], samples, false);
        on.close(
            "the tame box",
            &output.narrow(0, 0, 1)?,
            &expected,
            TOLERANCE,
        )?;
        // Nearly all of a huge box lies off the map.
        on.holds(&output.slice(0, 1..)?.abs()?.le(1e-12)?.all(..)?, &[true])?;
        let total = output.sum(..)?.backward()?.of(&input)?.sum(..)?;
        on.with_roundings(1, 0).close(
            "the gradient's sum",
            &total,
            &Array::from_elem(&[][..], 8.0),
            TOLERANCE,
        )?;
    }
    Ok(())
}

fn roi_align_reports_a_bad_image(on: &Target) -> Check {
    let features = on.ones([2, 1, 3, 3])?;
    for (image, index) in [(2.0, 2), (-3.0, -3), (0.5, -1), (f32::NAN, -1)] {
        let rois = rows(
            on,
            &[[0.0, 0.0, 0.0, 4.0, 4.0], [image, 0.0, 0.0, 4.0, 4.0]],
        )?;
        let output = features.roi_align(&rois, RoiAlignOptions::new(1, SCALE))?;
        fails(
            on.read(&output),
            &format!("roi_align: index {index} is out of range"),
        )?;
        on.holds(&output, &[1.0, 0.0])?;
    }
    Ok(())
}

fn roi_align_of_nothing_and_of_nonsense(on: &Target) -> Check {
    let features = on.ones([1, 2, 3, 3])?.requires_grad()?;
    let options = RoiAlignOptions::new([2, 3], SCALE);
    let output = features.roi_align(&on.zeros([0, 5])?, options)?;
    equal(output.shape(), &[0, 2, 2, 3])?;
    let total = output.sum(..)?.add(features.sum(..)?)?;
    on.holds(total.backward()?.of(&features)?, &[1.0; 18])?;

    let roi = on.zeros([1, 5])?;
    fails(features.roi_align(&roi.narrow(1, 1, 4)?, options), "[1, 4]")?;
    fails(
        features.roi_align(&roi, RoiAlignOptions::new(0, SCALE)),
        "above 0",
    )?;
    fails(
        features.roi_align(&roi, RoiAlignOptions::new(1, f32::NAN)),
        "NaN",
    )?;
    fails(
        features.roi_align(&roi, options.samples(usize::MAX)),
        "1024 samples",
    )?;
    fails(
        features.narrow(2, 0, 0)?.roi_align(&roi, options),
        "no cells",
    )
}

fn greedy(boxes: &Array, scores: &[f32], classes: &[i32], threshold: f64) -> Vec<u32> {
    let area = |it: usize| (boxes[[it, 2]] - boxes[[it, 0]]) * (boxes[[it, 3]] - boxes[[it, 1]]);
    let iou = |a: usize, b: usize| {
        let shared = |axis: usize| {
            let end = boxes[[a, axis + 2]].min(boxes[[b, axis + 2]]);
            (end - boxes[[a, axis]].max(boxes[[b, axis]])).max(0.0)
        };
        shared(0) * shared(1) / (area(a) + area(b) - shared(0) * shared(1))
    };
    let mut order = Vec::from_iter(0..scores.len());
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut kept = Vec::new();
    for next in order {
        if !kept
            .iter()
            .any(|&it| classes[it] == classes[next] && iou(it, next) > threshold)
        {
            kept.push(next);
        }
    }
    kept.into_iter().map(|it| it as u32).collect()
}

fn nms_matches_the_greedy_rule(on: &Target) -> Check {
    // Whole corners and thresholds of few bits leave no rounding, and give many exact ties.
    let mut rng = Rng::new(3);
    for (count, kinds, threshold) in [(1, 1, 0.5), (37, 1, 0.0), (70, 3, 0.25), (531, 1, 0.5)] {
        let corner = |axis: usize| (rng.below(12) + axis / 2 * 12) as f64;
        let corners = Vec::from_iter((0..4 * count).map(|it| it % 4).map(corner));
        let boxes = Array::from_shape_fn(&[count, 4][..], |at| corners[at[0] * 4 + at[1]]);
        let scores = Vec::from_iter((0..count).map(|_| rng.below(40) as f32 - 20.0));
        let classes = Vec::from_iter((0..count).map(|_| rng.below(kinds) as i32 - 1));
        let (rows, by) = (upload_strided(on, &boxes)?, on.tensor(&scores)?);
        let kept = match kinds {
            1 => rows.nms(&by, threshold)?,
            _ => rows.batched_nms(&by, &Tensor::from_slice(on, &classes, [count])?, threshold)?,
        };
        on.holds(&kept, &greedy(&boxes, &scores, &classes, threshold.into()))?;
    }
    Ok(())
}

/// Checks that the second box survives at a threshold of `iou`, and not at the float below.
fn check_iou(on: &Target, boxes: [[f32; 4]; 2], iou: f32) -> Check {
    let (rows, scores) = (on.tensor(boxes)?, on.ones([2])?);
    on.holds(&rows.nms(&scores, iou)?, &[0u32, 1])
        .and_then(|()| on.holds(&rows.nms(&scores, iou.next_down())?, &[0u32]))
        .map_err(|stop| stop.about(format!("{boxes:?} at {iou}")))
}

fn nms_keeps_an_iou_that_equals_the_threshold(on: &Target) -> Check {
    for twentieths in 1..=20 {
        let side = on.pick([300.0, 300.0, 200.0]);
        let boxes = [side, side / 20.0 * twentieths as f32].map(|bottom| [0.0, 0.0, side, bottom]);
        check_iou(on, boxes, twentieths as f32 / 20.0)?;
    }
    Ok(())
}

fn nms_rounds_each_step_as_torchvision_does(on: &Target) -> Check {
    let mut rng = Rng::new(4);
    for _ in 0..20 {
        let boxes = [(); 2]
            .map(|()| [0.0, 0.0, 100.0, 100.0].map(|it| on.round(it + 90.0 * rng.uniform())));
        let area = |[left, top, right, bottom]: [f32; 4]| (right - left) * (bottom - top);
        let [a, b] = boxes;
        let shared = area([
            a[0].max(b[0]),
            a[1].max(b[1]),
            a[2].min(b[2]),
            a[3].min(b[3]),
        ]);
        check_iou(on, boxes, shared / (area(a) + area(b) - shared))?;
    }
    Ok(())
}

fn nms_keeps_the_lower_index_on_equal_scores(on: &Target) -> Check {
    let boxes = on.tensor([[0.0, 0.0, 2.0, 2.0]])?.expand([259, 4])?;
    on.holds(&boxes.nms(&on.ones([259])?, 0.5)?, &[0u32])
}

fn nms_of_nothing_and_of_nonsense(on: &Target) -> Check {
    let nothing = on.zeros([0, 4])?;
    on.holds::<u32>(&nothing.nms(&on.zeros([0])?, 0.5)?, &[])?;

    let boxes = [
        [0.0, 0.0, f32::NAN, 4.0],
        [0.0, 0.0, 4.0, 4.0],
        [4.0, 4.0, 0.0, 0.0],
        [4.0, 0.0, 0.0, 4.0],
        [1.0, 1.0, 1.0, 1.0],
        [f32::NAN; 4],
        [0.0, 0.0, 4.0, 3.0],
    ];
    let (boxes, scores) = (on.tensor(boxes)?, on.ones([7])?);
    on.holds(&boxes.nms(&scores, 0.1)?, &[0u32, 1, 2, 3, 4, 5])?;
    fails(nothing.nms(&scores, 0.5), "[0, 4] and [7]")?;
    fails(boxes.nms(&scores, f32::NAN), "threshold is NaN")?;
    fails(boxes.batched_nms(&scores, &scores, 0.5), "i32 or u32")
}
