//! Stream compaction.

use super::elements::{Kind, Number};
use super::kernels::{Family, Files, TILE, files, runs_host_routines};
use super::segments::{Checker, Segments};
use super::{routines, scan};
use crate::{Buffer, Element, Result, Stream, View, ViewMut};

const FILES: Files = files!("compact.wgsl");
static COUNT_FLAGS: Family = Family::new(FILES, "count_flags");
static COMPACT_TILES: Family = Family::new(FILES, "compact_tiles");
static ON_HOST: Family =
    Family::new(FILES, "compact_tiles").with_routine("compact", routines::compact);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Params {
    len: u32,
    pub capacity: u32,
    pub has_values: u32,
}

impl Element for Params {}

/// Copies the `values` whose flags are not zero to the start of `output`, in order, and sets the one
/// element of `count` to how many there are.
///
/// The rest of `output` is left as it was. If it is too short, it gets the first that fit, and `count`
/// still counts them all. A flag of NaN is set, and one of -0 is not.
///
/// ```
/// let stream = tripod::open("cpu")?.stream()?;
/// let (flags, x) = (stream.upload(&[0, 1, 1, 0])?, stream.upload(&[0.5, 1.5, 2.5, 3.5])?);
/// let (mut kept, mut count) = (stream.device().alloc(4)?, stream.device().alloc(1)?);
/// tripod::algorithms::compact(&stream, &flags, &x, &mut kept, &mut count)?;
/// assert_eq!(stream.download(&kept)?, [1.5, 2.5, 0.0, 0.0]);
/// assert_eq!(stream.download(&count)?, [2]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[doc(alias("filter", "copy_if", "select_flagged"))]
pub fn compact<'a, F: Number, T: Number>(
    stream: &Stream,
    flags: impl Into<View<'a, F>>,
    values: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
    count: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let (flags, values) = (flags.into().cast()?, Some(values.into().cast()?));
    let output = output.into().cast()?;
    compact_words(stream, F::KIND, flags, values, output, count.into())
}

/// [`compact`] of the flags' own indexes.
pub fn nonzero<'a, F: Number>(
    stream: &Stream,
    flags: impl Into<View<'a, F>>,
    indexes: impl Into<ViewMut<'a, u32>>,
    count: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let flags = flags.into().cast()?;
    compact_words(stream, F::KIND, flags, None, indexes.into(), count.into())
}

fn compact_words(
    stream: &Stream,
    kind: Kind,
    flags: View<'_, u32>,
    values: Option<View<'_, u32>>,
    output: ViewMut<'_, u32>,
    count: ViewMut<'_, u32>,
) -> Result<()> {
    let device = stream.device();
    let check = Checker::new(device, "compact");
    let len = check.shape(Segments::Whole, flags.len())?.len;
    check.len("values", values.unwrap_or(flags).len(), len)?;
    check.len("count", count.len(), 1)?;
    if len == 0 {
        return stream.fill(count, 0);
    }
    let params = Params {
        len: len as u32,
        capacity: output.len().min(len) as u32,
        has_values: values.is_some().into(),
    };
    let tiles = len.div_ceil(TILE);
    let (family, starts) = match runs_host_routines(device)? {
        true => (&ON_HOST, None),
        false if tiles == 1 => (&COMPACT_TILES, None),
        false => {
            let mut counts = device.alloc::<u32>(tiles)?;
            let call = COUNT_FLAGS.of(kind)?.call().value("params", params);
            let call = call.bind("flags", flags);
            let call = call.bind("output", counts.view_mut().overwritten());
            stream.launch(call.groups(tiles))?;
            let starts = scan::starts(stream, Segments::Whole, &counts)?;
            (&COMPACT_TILES, Some(starts))
        }
    };
    // A binding cannot be empty, even if nothing is written to it.
    let mut unused = output.is_empty().then(|| device.alloc(1)).transpose()?;
    let call = family.of(kind)?.call().value("params", params);
    let call = call
        .bind("flags", flags)
        .bind("values", values.unwrap_or(flags))
        .bind("starts", starts.as_ref().map_or(flags, Buffer::view))
        .bind("output", unused.as_mut().map_or(output, Buffer::view_mut))
        .bind("count", count.overwritten());
    stream.launch(call.groups(tiles))
}
