//! Non-maximum suppression.

use crate::{Error, Order, Result, Tensor};

tripod::kernels!(mod kernels = "kernels/nms.wgsl");

const NAME: &str = "nms";

impl Tensor {
    /// Goes through rows of left, top, right and bottom by falling score, and keeps each whose IoU
    /// with every box kept so far is at most `threshold`. It returns their `u32` indexes in that
    /// order, and waits to learn how many there are.
    ///
    /// The IoU is the correctly rounded `f32` quotient on every device, so 195 / 300 is at most 0.65.
    /// Of equal scores the lower index comes first. A box with a NaN or no area overlaps nothing.
    pub fn nms(&self, scores: &Self, threshold: f32) -> Result<Self> {
        let one_class = Self::full(self.device(), scores.shape(), 0u32)?;
        self.batched_nms(scores, &one_class, threshold)
    }

    /// [`Self::nms`], where a box competes only with those of its own class, an `i32` or `u32`.
    pub fn batched_nms(&self, scores: &Self, classes: &Self, threshold: f32) -> Result<Self> {
        self.expect_floats(NAME)?;
        self.expect_alike_or_f32(NAME, scores)?;
        let count = scores.numel();
        if self.shape() != [count, 4] || scores.rank() != 1 {
            let rule = "the boxes must be (n, 4) and the scores (n)";
            return Err(Error::shapes(NAME, self.shape(), scores.shape(), rule));
        }
        classes.expect_integers(NAME)?;
        scores.expect_same_device(NAME, classes)?;
        scores.expect_same_shape(NAME, classes)?;
        if !(0.0..=1.0).contains(&threshold) {
            let problem = format!("the threshold is {threshold}, not an IoU from 0 to 1");
            return Err(Error::invalid(NAME, problem));
        }

        let order = scores.argsort(0, Order::Descending)?;
        let corners = self.detach().index_select(0, &order)?;
        let corners = corners.widened()?.t()?.contiguous()?;
        let classes = classes.index_select(0, &order)?.contiguous()?;
        let (corners, classes) = (corners.elements::<f32>()?, classes.words()?);

        let device = self.device();
        let (mut suppressed, mut kept) = (device.alloc([count])?, device.alloc::<u32>([count])?);
        let mut counts = device.alloc::<u32>([2])?;
        let boxes = count as u32;
        for start in (0..boxes).step_by(kernels::BLOCK as usize) {
            let block = kernels::Block::new(boxes, start, threshold, 0);
            let call = kernels::suppress_within_block(
                block,
                corners,
                classes,
                &mut suppressed,
                &mut kept,
                &mut counts,
            );
            device.enqueue(call.groups(1))?;
            let call = kernels::suppress_later(
                block,
                corners,
                classes,
                &mut suppressed,
                &mut kept,
                &mut counts,
            );
            let later = (boxes - start).saturating_sub(kernels::BLOCK);
            let cost = super::cost([later as usize, kernels::BLOCK as usize, super::READ_COST]);
            device.enqueue(call.over(later).cost(cost))?;
        }
        let survivors = device.queue().download(&counts)?[1] as usize;
        order.index_select(
            0,
            &Self::from_buffer(device, kept, [count])?.narrow(0, 0, survivors)?,
        )
    }
}
