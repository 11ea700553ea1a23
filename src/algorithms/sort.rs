//! Stable sorting and top-k, each as a series of passes over the rows.

use super::elements::{Kind, Number, Order};
use super::kernels::{Family, Files, TILE, WIDTH, files, runs_host_routines};
use super::segments::{Checker, Segments, Shape};
use super::{routines, scan};
use crate::{Buffer, Element, Result, Stream, View, ViewMut};

const FILES: Files = files!("pairs.wgsl", "sort.wgsl");
static SORT_TILES: Family = Family::new(FILES, "sort_tiles");
static MERGE_TILES: Family = Family::new(FILES, "merge_tiles");
static COUNT_DIGITS: Family = Family::new(FILES, "count_digits");
static SCATTER_DIGITS: Family = Family::new(FILES, "scatter_digits");
static SELECT_TILES: Family = Family::new(files!("pairs.wgsl", "select.wgsl"), "select_tiles");
static ON_HOST: Family = Family::new(FILES, "sort_tiles").with_routine("sort", routines::sort);

/// A merge searches every tile for each key, so a longer row gets the radix sort.
const MAX_MERGED: usize = 8 * TILE;
/// A selection that shrinks a row by less than this is not worth its launch.
const MIN_SHRINK: usize = 4;
/// The most keys that one workgroup selects from, which bounds its loops.
const MAX_SPAN: usize = 128 * TILE;

/// As in `pairs.wgsl`.
pub(super) const NO_PAYLOAD: u32 = 0;
pub(super) const INDEXES: u32 = 1;
const VALUES: u32 = 2;

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub rows: u32,
    pub len: u32,
    pub kept: u32,
    span: u32,
    tiles: u32,
    pub reverse: u32,
    pub payload: u32,
    shift: u32,
    k: u32,
}

impl Element for Params {}

/// Sorts each segment of `keys` into `sorted`. Equal keys keep their order, and every key its bits.
///
/// The segments must be the whole or rows.
#[doc(alias = "radix_sort")]
pub fn sort<'a, K: Number>(
    stream: &Stream,
    order: Order,
    segments: Segments,
    keys: impl Into<View<'a, K>>,
    sorted: impl Into<ViewMut<'a, K>>,
) -> Result<()> {
    let (keys, sorted) = (keys.into().cast()?, sorted.into().cast()?);
    let check = Checker::new(stream.device(), "sort");
    let shape = rows(check, segments, keys.len())?;
    check.len("sorted", sorted.len(), keys.len())?;
    let sorter = Sorter::new(stream, K::KIND, order, shape);
    sorter.run((keys, Payload::None), (sorted, None))
}

/// [`sort`], where each key takes its element of `values` along.
///
/// ```
/// use tripod::algorithms::{Order, Segments, sort_pairs};
///
/// let stream = tripod::open("cpu")?.stream()?;
/// let (keys, values) = (stream.upload(&[7, -1, 7])?, stream.upload(&[0.5, 1.5, 2.5])?);
/// let (mut by, mut sorted) = (stream.device().alloc(3)?, stream.device().alloc(3)?);
/// sort_pairs(&stream, Order::Ascending, Segments::Whole, &keys, &values, &mut by, &mut sorted)?;
/// assert_eq!(stream.download(&sorted)?, [1.5, 0.5, 2.5]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[doc(alias = "sort_by_key")]
pub fn sort_pairs<'a, K: Number, V: Number>(
    stream: &Stream,
    order: Order,
    segments: Segments,
    keys: impl Into<View<'a, K>>,
    values: impl Into<View<'a, V>>,
    sorted_keys: impl Into<ViewMut<'a, K>>,
    sorted_values: impl Into<ViewMut<'a, V>>,
) -> Result<()> {
    let (keys, sorted_keys) = (keys.into().cast()?, sorted_keys.into().cast()?);
    let (values, sorted_values) = (values.into().cast()?, sorted_values.into().cast()?);
    let check = Checker::new(stream.device(), "sort");
    let shape = rows(check, segments, keys.len())?;
    check.len("values", values.len(), keys.len())?;
    check.len("sorted_keys", sorted_keys.len(), keys.len())?;
    check.len("sorted_values", sorted_values.len(), keys.len())?;
    let (input, sorter) = (
        (keys, Payload::Values(values)),
        Sorter::new(stream, K::KIND, order, shape),
    );
    sorter.run(input, (sorted_keys, Some(sorted_values)))
}

/// Writes the first `k` of each sorted segment to `best`, and the indexes that they had within it to
/// `indexes`. Of equal keys, the lower index comes first.
///
/// It selects before it sorts, so a small `k` costs far less than [`sort`]. A `k` of the segments'
/// whole length gives the permutation that sorts them.
///
/// ```
/// use tripod::algorithms::{Order, Segments, top_k};
///
/// let stream = tripod::open("cpu")?.stream()?;
/// let scores = stream.upload(&[0.1, 0.9, 0.4, 0.9])?;
/// let (mut best, mut indexes) = (stream.device().alloc(2)?, stream.device().alloc(2)?);
/// top_k(&stream, Order::Descending, Segments::Whole, 2, &scores, &mut best, &mut indexes)?;
/// assert_eq!(stream.download(&indexes)?, [1, 3]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[doc(alias("topk", "argsort"))]
pub fn top_k<'a, K: Number>(
    stream: &Stream,
    order: Order,
    segments: Segments,
    k: usize,
    keys: impl Into<View<'a, K>>,
    best: impl Into<ViewMut<'a, K>>,
    indexes: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let (keys, best, indexes) = (keys.into().cast()?, best.into().cast()?, indexes.into());
    let check = Checker::new(stream.device(), "find the top k");
    let shape = rows(check, segments, keys.len())?;
    if k > shape.len {
        let problem = format!("k is {k}, more than a segment's {} elements", shape.len);
        return Err(check.error(problem));
    }
    check.len("best", best.len(), shape.outer * k)?;
    check.len("indexes", indexes.len(), shape.outer * k)?;
    let sorter = Sorter::new(stream, K::KIND, order, shape);
    sorter.run((keys, Payload::Indexes), (best, Some(indexes)))
}

fn rows(check: Checker<'_>, segments: Segments, elements: usize) -> Result<Shape> {
    let shape = check.shape(segments, elements)?;
    match shape.inner {
        1 => Ok(shape),
        _ => Err(check.error(format!("the segments must be rows, not {segments:?}"))),
    }
}

/// What moves with each key.
#[derive(Clone, Copy)]
enum Payload<'a> {
    None,
    Indexes,
    Values(View<'a, u32>),
}

type Input<'a> = (View<'a, u32>, Payload<'a>);
type Output<'a> = (ViewMut<'a, u32>, Option<ViewMut<'a, u32>>);

/// The keys and their payload between two passes.
struct Pairs(Buffer<u32>, Option<Buffer<u32>>);

impl Pairs {
    fn input(&self) -> Input<'_> {
        let values = self.1.as_ref().map(Buffer::view);
        (self.0.view(), values.map_or(Payload::None, Payload::Values))
    }

    fn output(&mut self) -> Output<'_> {
        (self.0.view_mut(), self.1.as_mut().map(Buffer::view_mut))
    }
}

/// One launch that moves the pairs.
#[derive(Clone, Copy)]
enum Pass {
    Host,
    /// Keeps `k` keys of every `span`.
    Select {
        k: usize,
        span: usize,
    },
    SortTiles,
    MergeTiles,
    /// Sorts by the digit that starts at this bit.
    Radix {
        shift: u32,
    },
}

struct Sorter<'a> {
    stream: &'a Stream,
    kind: Kind,
    order: Order,
    rows: usize,
}

impl<'a> Sorter<'a> {
    fn new(stream: &'a Stream, kind: Kind, order: Order, shape: Shape) -> Self {
        Self {
            stream,
            kind,
            order,
            rows: shape.outer,
        }
    }

    /// Writes as much of each sorted row as `output` has room for.
    fn run(&self, input: Input<'_>, output: Output<'_>) -> Result<()> {
        if output.0.is_empty() {
            return Ok(());
        }
        if runs_host_routines(self.stream.device())? {
            return self.launch(Pass::Host, input, output);
        }
        let (len, k) = (input.0.len() / self.rows, output.0.len() / self.rows);
        let span = k.saturating_mul(2 * MIN_SHRINK).clamp(2 * TILE, MAX_SPAN);
        let span = span.next_multiple_of(WIDTH);
        let candidates = len / span * k.min(span) + (len % span).min(k);
        if len > TILE && candidates <= len / MIN_SHRINK {
            let pairs = self.launch_into_new(Pass::Select { k, span }, input, candidates)?;
            return self.run(pairs.input(), output);
        }
        let radix = [0, 8, 16, 24].map(|shift| Pass::Radix { shift });
        let (earlier, last) = match len {
            ..=TILE => (&[][..], Pass::SortTiles),
            _ if len <= MAX_MERGED => (&[Pass::SortTiles][..], Pass::MergeTiles),
            _ => (&radix[..3], radix[3]),
        };
        let mut pairs = None;
        for &pass in earlier {
            let input = pairs.as_ref().map_or(input, Pairs::input);
            pairs = Some(self.launch_into_new(pass, input, len)?);
        }
        self.launch(last, pairs.as_ref().map_or(input, Pairs::input), output)
    }

    /// Runs a pass whose output has `len` keys in a row.
    fn launch_into_new(&self, pass: Pass, input: Input<'_>, len: usize) -> Result<Pairs> {
        let alloc = || self.stream.device().alloc(self.rows * len);
        let has_payload = !matches!(input.1, Payload::None);
        let mut pairs = Pairs(alloc()?, has_payload.then(alloc).transpose()?);
        self.launch(pass, input, pairs.output())?;
        Ok(pairs)
    }

    fn launch(&self, pass: Pass, input: Input<'_>, output: Output<'_>) -> Result<()> {
        let ((keys, payload), (output_keys, output_values)) = (input, output);
        let (rows, len) = (self.rows, keys.len() / self.rows);
        let (payload, values) = match payload {
            Payload::None => (NO_PAYLOAD, keys),
            Payload::Indexes => (INDEXES, keys),
            Payload::Values(values) => (VALUES, values),
        };
        let span = match pass {
            Pass::Select { span, .. } => span,
            _ => len.next_power_of_two().min(TILE),
        };
        let tiles = len.div_ceil(span);
        let mut params = Params {
            rows: rows as u32,
            len: len as u32,
            kept: (output_keys.len() / rows) as u32,
            span: span as u32,
            tiles: tiles as u32,
            reverse: match self.order {
                Order::Ascending => 0,
                Order::Descending => u32::MAX,
            },
            payload,
            ..Params::default()
        };
        let mut starts = None;
        let (family, groups) = match pass {
            Pass::Host => (&ON_HOST, 1),
            Pass::Select { k, .. } => {
                params.k = k as u32;
                (&SELECT_TILES, rows * tiles)
            }
            Pass::SortTiles => (&SORT_TILES, rows.div_ceil(TILE / span) * tiles),
            Pass::MergeTiles => (&MERGE_TILES, keys.len().div_ceil(WIDTH)),
            Pass::Radix { shift } => {
                params.shift = shift;
                starts = Some(self.digit_starts(params, keys)?);
                (&SCATTER_DIGITS, rows * tiles)
            }
        };
        // The binding needs a buffer, even if nothing is written to it.
        let mut unused;
        let output_values = match output_values {
            Some(values) => values,
            None => {
                unused = self.stream.device().alloc(1)?;
                unused.view_mut()
            }
        };
        let call = family.of(self.kind)?.call().value("params", params);
        let mut call = call
            .bind("keys", keys)
            .bind("values", values)
            .bind("output_keys", output_keys.overwritten())
            .bind("output_values", output_values.overwritten());
        if let Some(starts) = &starts {
            call = call.bind("starts", starts);
        }
        self.stream.launch(call.groups(groups))
    }

    /// Where in its row each tile's first key with each digit goes.
    fn digit_starts(&self, params: Params, keys: View<'_, u32>) -> Result<Buffer<u32>> {
        let (rows, tiles) = (self.rows, params.tiles as usize);
        let mut counts = self.stream.device().alloc(rows * WIDTH * tiles)?;
        let call = COUNT_DIGITS.of(self.kind)?.call().value("params", params);
        let call = call.bind("keys", keys);
        let call = call.bind("counts", counts.view_mut().overwritten());
        self.stream.launch(call.groups(rows * tiles))?;
        scan::starts(self.stream, Segments::Rows([rows, WIDTH * tiles]), &counts)
    }
}
