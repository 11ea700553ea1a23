//! Writes, reads, copies and fills, of whole buffers and of ranges.

use tripod::bytemuck::cast_slice;
use tripod::ndarray::{Array2, Array3, ShapeBuilder as _, arr0, aview1, s};

use super::named;
use crate::case::Group;
use crate::check::{Check, same};
use crate::random;
use crate::rig::Rig;

pub(super) fn add(group: &mut Group) {
    named!(group.plain: round_trips, ranges_are_written_and_read, written_data_may_change_at_once, copies, fills,
        casts, arrays_with_any_strides_go_in, arrays_with_any_strides_come_out);
}

/// The largest is more than a backend is likely to stage in one piece.
fn round_trips(Rig { stream, .. }: &Rig) -> Check {
    for len in [1, 3, 1025, 2_500_001] {
        let data = random::words(30, len);
        same(&stream.download(&stream.upload(&data)?)?, &data)?;
    }
    Ok(())
}

fn ranges_are_written_and_read(Rig { stream, .. }: &Rig) -> Check {
    let mut data = random::words(31, 1001);
    let mut buffer = stream.upload(&data)?;
    for range in [1..2, 3..70, 69..1000, 1000..1001] {
        let new = random::words(range.start as u64, range.len());
        stream.write(buffer.slice_mut(range.clone())?, &new)?;
        data[range].copy_from_slice(&new);
    }
    for range in [0..1001, 1..4, 67..999, 1000..1001] {
        same(
            &stream.download(buffer.slice(range.clone())?)?,
            &data[range],
        )?;
    }
    Ok(())
}

fn written_data_may_change_at_once(Rig { device, stream, .. }: &Rig) -> Check {
    let (mut buffer, mut row) = (device.alloc::<u32>(50 * 999)?, [0; 999]);
    for at in 0..50 {
        row.fill(at as u32);
        stream.write(buffer.slice_mut(at * 999..(at + 1) * 999)?, &row)?;
    }
    same(
        &stream.download(&buffer)?,
        &Vec::from_iter((0..50 * 999).map(|at| at / 999)),
    )
}

fn copies(Rig { stream, .. }: &Rig) -> Check {
    let (source, mut data) = (random::words(32, 70_001), random::words(33, 70_003));
    let (from, mut to) = (stream.upload(&source)?, stream.upload(&data)?);
    for (start, target, len) in [
        (0, 1, 70_001),
        (5, 0, 1),
        (3, 64, 129),
        (69_990, 69_992, 11),
    ] {
        stream.copy(
            from.slice(start..start + len)?,
            to.slice_mut(target..target + len)?,
        )?;
        data[target..][..len].copy_from_slice(&source[start..][..len]);
    }
    same(&stream.download(&to)?, &data)?;
    same(&stream.download(&from)?, &source)
}

fn fills(Rig { stream, .. }: &Rig) -> Check {
    let mut data = random::words(34, 300_001);
    let mut buffer = stream.upload(&data)?;
    let fills = [
        (1..300_000, 0x0102_0304),
        (3..4, u32::MAX),
        (5..1030, 0),
        (63..129, 1f32.to_bits()),
        (299_999..300_001, 7),
    ];
    for (range, word) in fills {
        stream.fill(buffer.slice_mut(range.clone())?, word)?;
        data[range].fill(word);
    }
    same(&stream.download(&buffer)?, &data)
}

/// Bits are kept, even those of a signalling NaN or a subnormal.
fn casts(Rig { stream, .. }: &Rig) -> Check {
    let words = [0x7f80_0001, 1, 0x8000_0000, 0x0102_0304, 5, 6];
    let mut floats = stream.upload::<f32>(cast_slice(&words))?;
    same(
        &stream.download(floats.view().cast::<u8>()?)?,
        cast_slice(&words),
    )?;
    stream.fill(floats.view_mut().cast::<u8>()?.slice(16..20)?, 0xab)?;
    let pairs = floats.view().cast::<[u32; 2]>()?.slice(1..)?;
    same(
        &stream.download(pairs)?,
        &[[words[2], words[3]], [0xabab_abab, 6]],
    )
}

fn arrays_with_any_strides_go_in(Rig { stream, .. }: &Rig) -> Check {
    let array = Array3::from_shape_fn((3, 5, 7), |(a, b, c)| (a * 100 + b * 10 + c) as i32);
    let (row, scalar) = (aview1(&[1, 2, 3]), arr0(4));
    let views = [
        array.view().into_dyn(),
        array.t().into_dyn(),
        array.slice(s![..;-1, 1..;2, ..;-3]).into_dyn(),
        array.slice(s![.., 2, ..]).into_dyn(),
        array.slice(s![.., 2..2, ..]).into_dyn(),
        scalar.view().into_dyn(),
    ];
    for view in views.into_iter().chain(row.broadcast(vec![5, 3])) {
        let (buffer, elements) = (
            stream.upload_array(&view)?,
            Vec::from_iter(view.iter().copied()),
        );
        same(&stream.download(&buffer)?, &elements)?;
        same(
            &[stream.download_array(&buffer, view.raw_dim())?],
            &[view.to_owned()],
        )?;
    }
    Ok(())
}

fn arrays_with_any_strides_come_out(Rig { stream, .. }: &Rig) -> Check {
    let wanted = Array2::from_shape_fn((3, 5), |(row, column)| (row * 5 + column + 1) as u32);
    let buffer = stream.upload_array(&wanted)?;
    let mut by_columns = Array2::zeros((3, 5).f());
    stream.read_array(&buffer, &mut by_columns)?;
    let (mut sparse, mut wanted_sparse) = (Array2::zeros((3, 10)), Array2::zeros((3, 10)));
    stream.read_array(&buffer, &mut sparse.slice_mut(s![..;-1, ..;2]))?;
    wanted_sparse.slice_mut(s![..;-1, ..;2]).assign(&wanted);
    same(&[by_columns, sparse], &[wanted, wanted_sparse])
}
