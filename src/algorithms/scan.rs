//! Inclusive and exclusive scans. `scan.wgsl` says why sums of floats are monotonic.

use super::elements::{Kind, Number, Operation};
use super::kernels::{Family, Files, TILE, files, runs_host_routines};
use super::routines;
use super::segments::{Checker, Segments, Shape};
use crate::{Buffer, Element, Result, Stream, View, ViewMut};

const FILES: Files = files!("scan.wgsl");
static TOTAL_TILES: Family = Family::new(FILES, "total_tiles");
static BUILD_TREE: Family = Family::new(FILES, "build_tree");
static SCAN_TILES: Family = Family::new(FILES, "scan_tiles");
static ON_HOST: Family = Family::new(FILES, "scan_tiles").with_routine("scan", routines::scan);

/// The most neighbouring segments in a tile. A GPU reads that many words at once.
const MAX_COLUMNS: usize = 32;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Params {
    segments: u32,
    pub len: u32,
    pub inner: u32,
    span_bits: u32,
    column_bits: u32,
    tiles: u32,
    stride: u32,
    pub identity: u32,
    pub is_exclusive: u32,
}

impl Element for Params {}

impl Params {
    fn groups(&self) -> u32 {
        self.segments.div_ceil(TILE as u32 >> self.span_bits) * self.tiles
    }
}

/// Sets each element of `output` to the combination of its segment of `input`, up to and including
/// that place.
///
/// A sum of floats never falls at an element that is not negative, and never moves at a zero.
///
/// ```
/// use tripod::algorithms::{Operation, Segments, scan};
///
/// let stream = tripod::open("cpu")?.stream()?;
/// let (x, mut highest) = (stream.upload(&[1, 3, 2, 5])?, stream.device().alloc(4)?);
/// scan(&stream, Operation::Max, Segments::Whole, &x, &mut highest)?;
/// assert_eq!(stream.download(&highest)?, [1, 3, 3, 5]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[doc(alias("inclusive_scan", "prefix_sum", "cumsum"))]
pub fn scan<'a, T: Number>(
    stream: &Stream,
    operation: Operation,
    segments: Segments,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let scan = Scan {
        kind: T::KIND,
        operation,
        is_exclusive: false,
    };
    scan.run(
        stream,
        segments,
        input.into().cast()?,
        output.into().cast()?,
    )
}

/// [`scan`] moved one place on: each result leaves out its own element. A segment's first is what
/// the operation gives for nothing.
pub fn exclusive_scan<'a, T: Number>(
    stream: &Stream,
    operation: Operation,
    segments: Segments,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let scan = Scan {
        kind: T::KIND,
        operation,
        is_exclusive: true,
    };
    scan.run(
        stream,
        segments,
        input.into().cast()?,
        output.into().cast()?,
    )
}

/// Where each run starts, if runs of these lengths are laid end to end within each segment.
pub(super) fn starts(
    stream: &Stream,
    segments: Segments,
    counts: &Buffer<u32>,
) -> Result<Buffer<u32>> {
    let mut starts = stream.device().alloc(counts.len())?;
    exclusive_scan(stream, Operation::Sum, segments, counts, &mut starts)?;
    Ok(starts)
}

struct Scan {
    kind: Kind,
    operation: Operation,
    is_exclusive: bool,
}

impl Scan {
    fn run(
        &self,
        stream: &Stream,
        segments: Segments,
        input: View<'_, u32>,
        output: ViewMut<'_, u32>,
    ) -> Result<()> {
        let check = Checker::new(stream.device(), "scan");
        let shape = check.shape(segments, input.len())?;
        check.len("output", output.len(), input.len())?;
        if input.is_empty() {
            return Ok(());
        }
        let params = self.params(shape, 1);
        let (family, tree) = match runs_host_routines(stream.device())? {
            true => (&ON_HOST, None),
            false if params.tiles == 1 => (&SCAN_TILES, None),
            false => (&SCAN_TILES, Some(self.tree(stream, shape, input)?)),
        };
        let call = family.combining(self.kind, self.operation)?.call();
        let call = call.value("params", params).bind("input", input);
        let call = call.bind("tree", tree.as_ref().map_or(input, Buffer::view));
        let call = call.bind("output", output.overwritten());
        stream.launch(call.groups(params.groups()))
    }

    /// The Fenwick tree of the tiles' totals.
    fn tree(&self, stream: &Stream, shape: Shape, input: View<'_, u32>) -> Result<Buffer<u32>> {
        let params = self.params(shape, 1);
        let shape = shape.with_len(params.tiles as usize);
        let mut tree = stream.device().alloc(shape.elements())?;
        let call = TOTAL_TILES.combining(self.kind, self.operation)?.call();
        let call = call.value("params", params).bind("input", input);
        let call = call.bind("output", tree.view_mut().overwritten());
        stream.launch(call.groups(params.groups()))?;

        // A query never reaches the last node, so one that only it needs is not built.
        let mut stride = 1;
        while 2 * stride < shape.len {
            let params = self.params(shape, stride);
            let call = BUILD_TREE.combining(self.kind, self.operation)?.call();
            let call = call.value("params", params).bind("output", &mut tree);
            stream.launch(call.groups(params.groups()))?;
            stride <<= params.span_bits;
        }
        Ok(tree)
    }

    fn params(&self, shape: Shape, stride: usize) -> Params {
        let len = shape.len / stride;
        let columns = shape.inner.next_power_of_two().min(MAX_COLUMNS);
        let span = len.next_power_of_two().min(TILE / columns);
        Params {
            segments: shape.segments() as u32,
            len: shape.len as u32,
            inner: shape.inner as u32,
            span_bits: span.ilog2(),
            column_bits: columns.ilog2(),
            tiles: len.div_ceil(span) as u32,
            stride: stride as u32,
            identity: self.operation.identity(self.kind),
            is_exclusive: self.is_exclusive.into(),
        }
    }
}
