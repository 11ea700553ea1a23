//! How a kernel's three coordinates find an operand's elements.

use std::ops::Range;

use smallvec::SmallVec;

use crate::layout::Layout;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) length: u32,
    pub(super) stride: u32,
}

/// From the innermost out. None has length 1, and neighbours that are contiguous are one axis.
pub(super) type Axes = SmallVec<[Axis; 2]>;

fn push(axes: &mut Axes, axis: Axis) {
    match axes.last_mut() {
        _ if axis.length == 1 => {}
        Some(inner) if axis.stride == inner.stride.wrapping_mul(inner.length) => {
            inner.length *= axis.length;
        }
        _ => axes.push(axis),
    }
}

/// Where an operand's elements lie, in row-major order.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Strides {
    pub(super) offset: u32,
    pub(super) axes: Axes,
}

impl Strides {
    pub(super) fn of(layout: &Layout) -> Self {
        let (offset, mut axes) = (layout.offset, Axes::new());
        for (&length, &stride) in layout.shape().iter().zip(&layout.strides).rev() {
            let length = length as u32;
            push(&mut axes, Axis { length, stride });
        }
        Self { offset, axes }
    }

    pub(super) fn dense(offset: u32, length: u32) -> Self {
        let mut axes = Axes::new();
        push(&mut axes, Axis { length, stride: 1 });
        Self { offset, axes }
    }

    /// Each axis, with the distances in row-major order that one step and all its steps cover.
    pub(super) fn spans(&self) -> impl Iterator<Item = (Range<u32>, Axis)> {
        self.axes.iter().scan(1, |end, &axis| {
            let start = std::mem::replace(end, *end * axis.length);
            Some((start..*end, axis))
        })
    }

    /// The span of an outer axis along which it is contiguous, if it is not along the innermost.
    pub(super) fn transposed_span(&self) -> Option<Range<u32>> {
        let mut spans = self.spans();
        spans
            .next()
            .filter(|(_, it)| it.stride.cast_signed().unsigned_abs() > 1)?;
        spans.find(|(_, it)| it.stride == 1).map(|(span, _)| span)
    }

    /// Appends the parts of its axes that lie within `span`, unless its ends cut an axis unevenly.
    fn append_within(&self, span: Range<u32>, axes: &mut Axes) -> Option<()> {
        for (own, axis) in self.spans() {
            let (low, high) = (span.start.max(own.start), span.end.min(own.end));
            if (low..high) == own {
                push(axes, axis);
            } else if low < high {
                let divides = low % own.start == 0 && high % low == 0 && own.end % high == 0;
                let stride = axis.stride.wrapping_mul(low / own.start);
                divides.then(|| {
                    push(
                        axes,
                        Axis {
                            length: high / low,
                            stride,
                        },
                    )
                })?;
            }
        }
        Some(())
    }

    /// The axes that each coordinate of `grid` runs through, if it cuts them evenly.
    #[inline]
    pub(super) fn along(&self, grid: &Grid) -> Option<[Axes; 3]> {
        let mut axes = [Axes::new(), Axes::new(), Axes::new()];
        if grid.x == grid.count {
            axes[0] = Axes::from_slice(&self.axes);
        } else {
            self.append_within(1..grid.x, &mut axes[0])?;
            self.append_within(grid.y.clone(), &mut axes[1])?;
            self.append_within(grid.x..grid.y.start, &mut axes[2])?;
            self.append_within(grid.y.end..grid.count, &mut axes[2])?;
        }
        // Along a length of 1 any stride serves, so this avoids a kernel for each such case.
        for axes in axes.iter_mut().filter(|it| it.is_empty()) {
            axes.push(Axis {
                length: 1,
                stride: 1,
            });
        }
        Some(axes)
    }
}

/// Cuts the row-major index into coordinates. `x` runs fastest, `y` covers one span further out, and
/// `z` the rest.
pub(crate) struct Grid {
    x: u32,
    y: Range<u32>,
    count: u32,
}

impl Grid {
    /// That of a dense array, from the innermost length out.
    pub(crate) fn dense([x, y, z]: [u32; 3]) -> Self {
        let (y, count) = (x..x * y, x * y * z);
        Self { x, y, count }
    }

    /// `None` unless each of the bounds divides the next.
    pub(super) fn new(x: u32, y: Range<u32>, count: u32) -> Option<Self> {
        let bounds = [x, y.start, y.end, count];
        let divides = bounds.windows(2).all(|it| it[1].is_multiple_of(it[0]));
        divides.then_some(Self { x, y, count })
    }

    pub(super) fn extents(&self) -> [u32; 3] {
        let y = self.y.end / self.y.start;
        [self.x, y, self.count / (self.x * y)]
    }
}
