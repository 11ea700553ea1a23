//! New memory, the pool, and what a binding covers.

use super::proxy::{Method, Proxy};
use super::{fresh, kernels, named, stir, stirred};
use crate::case::Group;
use crate::check::{Check, ensure, same};
use crate::rig::Rig;

pub(super) fn add(group: &mut Group) {
    named!(group.plain: new_memory_is_zero, partly_written_memory_is_zero, overwritten_memory_is_not_filled,
        pool_statistics, empty_buffers, casts_keep_the_bytes);
    named!(group.kernel: kernels_see_new_memory_as_zero, pooled_buffers_bind_at_their_own_length, ranges_bind,
        one_buffer_is_read_twice, shared_buffers, empty_grids, a_launch_may_promise_to_overwrite);
}

/// Leaves a block that is not zero in the pool.
fn dirty_the_pool(rig: &Rig, len: usize) -> Check {
    rig.stream.upload(&vec![u32::MAX; len])?;
    Ok(())
}

fn new_memory_is_zero(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    for len in [1, 77, 300_001] {
        dirty_the_pool(&rig, len)?;
        same(
            &rig.stream.download(&rig.device.alloc::<u32>(len)?)?,
            &vec![0; len],
        )?;
        // The backend may now hand the same memory out again itself.
        dirty_the_pool(&rig, len)?;
        rig.device.release_pool();
        same(
            &rig.stream.download(&rig.device.alloc::<u32>(len)?)?,
            &vec![0; len],
        )?;
    }
    Ok(())
}

fn partly_written_memory_is_zero(rig: &Rig) -> Check {
    let Rig { device, stream, .. } = rig;
    let sevens = stream.upload(&[7u32; 2])?;
    for way in ["write", "fill", "copy"] {
        dirty_the_pool(rig, 5)?;
        let mut buffer = device.alloc::<u32>(5)?;
        match way {
            "write" => stream.write(buffer.slice_mut(..2)?, &[7; 2])?,
            "fill" => stream.fill(buffer.slice_mut(..2)?, 7)?,
            _ => stream.copy(&sevens, buffer.slice_mut(..2)?)?,
        }
        same(&stream.download(&buffer)?, &[7, 7, 0, 0, 0])?;
    }
    Ok(())
}

fn overwritten_memory_is_not_filled(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let mut copy = rig.device.alloc::<u32>(99)?;
    rig.stream.copy(&rig.stream.upload(&[5; 99])?, &mut copy)?;
    same(&rig.stream.download(&copy)?, &[5; 99])?;
    ensure!(
        proxy.count(Method::Fill) == 0,
        "memory was zeroed just before all of it was written"
    );
    Ok(())
}

fn a_launch_may_promise_to_overwrite(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let (left, mut state) = (rig.stream.upload(&[1; 5])?, rig.stream.upload(&[1; 3])?);
    dirty_the_pool(&rig, 256)?;
    let (mut whole, mut part) = (rig.device.alloc(1)?, rig.device.alloc(128)?);
    rig.groups(
        kernels::measure(&left, &mut state, whole.view_mut().overwritten()),
        1,
    )?;
    same(&rig.stream.download(&whole)?, &[[5, 3]])?;
    // A device that finds bugs poisons the buffer instead.
    let fills = proxy.count(Method::Fill);
    let expected = usize::from(rig.device.info().capabilities.finds_bugs);
    ensure!(
        fills == expected,
        "there were {fills} fills, not {expected}"
    );

    rig.groups(
        kernels::measure(&left, &mut state, part.slice_mut(..1)?.overwritten()),
        1,
    )?;
    same(
        &rig.stream.download(part.slice(..3)?)?,
        &[[5, 3], [0, 0], [0, 0]],
    )
}

fn casts_keep_the_bytes(rig: &Rig) -> Check {
    let words = rig.stream.upload(&[1.0f32, -2.0, 0.0])?.cast::<u32>()?;
    same(
        &rig.stream.download(&words)?,
        &[0x3f80_0000, 0xc000_0000, 0],
    )?;
    ensure!(
        words.cast::<[u32; 2]>().is_err(),
        "three words became pairs"
    );
    Ok(())
}

fn pool_statistics(rig: &Rig) -> Check {
    let device = fresh(rig)?.device;
    let expect = |wanted: [u64; 5]| {
        let it = device.memory_stats();
        let got = [
            it.used_bytes,
            it.peak_bytes,
            it.pooled_bytes,
            it.allocations,
            it.reuses,
        ];
        ensure!(
            got == wanted,
            "the pool says {it:?}, where the figures should be {wanted:?}"
        );
        Ok(())
    };
    let (large, small) = (device.alloc::<u32>(1024)?, device.alloc::<u8>(4)?);
    expect([4352, 4352, 0, 2, 0])?;
    drop(large);
    expect([256, 4352, 4096, 2, 0])?;
    let reused = device.alloc::<f32>(1000)?;
    expect([4352, 4352, 0, 2, 1])?;
    drop((small, reused));
    device.release_pool();
    expect([0, 4352, 0, 2, 1])
}

fn empty_buffers(rig: &Rig) -> Check {
    let Rig { device, stream, .. } = rig;
    let (mut empty, mut full) = (device.alloc::<u32>(0)?, stream.upload(&[1u32, 2])?);
    stream.write(&mut empty, &[])?;
    stream.fill(&mut empty, 9)?;
    stream.fill(full.slice_mut(1..1)?, 9)?;
    stream.copy(&stream.upload(&[])?, &mut empty)?;
    stream.copy(&empty, full.slice_mut(2..)?)?;
    same(&stream.download(&empty)?, &[])?;
    same(&stream.download(&full)?, &[1, 2])
}

fn kernels_see_new_memory_as_zero(rig: &Rig) -> Check {
    (0..2)
        .map(|_| rig.stream.upload(&[u32::MAX; 77]))
        .collect::<Result<Vec<_>, _>>()?;
    let (new, mut state) = (rig.device.alloc(77)?, rig.device.alloc(77)?);
    rig.over(kernels::add(&new, &rig.input(&[3; 77])?, &mut state), 77)?;
    same(&rig.stream.download(&state)?, &[3; 77])
}

fn pooled_buffers_bind_at_their_own_length(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    for (read, written) in [(1024, 64), (1001, 3)] {
        let (left, mut state) = (rig.device.alloc(read)?, rig.device.alloc(written)?);
        let mut lengths = rig.device.alloc(1)?;
        rig.groups(kernels::measure(&left, &mut state, &mut lengths), 1)?;
        same(
            &rig.stream.download(&lengths)?,
            &[[read as u32, written as u32]],
        )?;
    }
    ensure!(
        rig.device.memory_stats().reuses == 3,
        "the smaller buffers did not come from the pool"
    );
    Ok(())
}

fn ranges_bind(rig: &Rig) -> Check {
    let mut state = rig.stream.upload(&Vec::from_iter(0..300))?;
    stir(rig, state.slice_mut(128..201)?, [5])?;
    stir(rig, state.slice_mut(64..)?.slice(192..)?, [6])?;
    let word = |at| match at {
        128..201 => stirred(at, [5]),
        256.. => stirred(at, [6]),
        _ => at,
    };
    same(
        &rig.stream.download(&state)?,
        &Vec::from_iter((0..300).map(word)),
    )
}

fn one_buffer_is_read_twice(rig: &Rig) -> Check {
    let (data, mut state) = (
        rig.stream.upload(&Vec::from_iter(0..165))?,
        rig.input(&[0; 101])?,
    );
    rig.over(kernels::add(&data, data.slice(64..)?, &mut state), 101)?;
    rig.expect(&state, (0..101).map(|at| 2 * at + 64))
}

fn shared_buffers(rig: &Rig) -> Check {
    let one = rig.stream.upload(&[1u32; 33])?.into_shared();
    let other = one.clone();
    stir(rig, one.view_mut(), [2])?;
    rig.stream.fill(other.slice_mut(30..)?, 9)?;
    drop(one);
    stir(rig, other.view_mut(), [3])?;
    same(
        &rig.stream.download(&other)?,
        &[&[stirred(1, [2, 3]); 30][..], &[stirred(9, [3]); 3]].concat(),
    )
}

fn empty_grids(rig: &Rig) -> Check {
    let mut state = rig.input(&[1; 9])?;
    for groups in [[0, 1, 1], [1, 0, 1], [1, 1, 0], [u32::MAX, 0, 1]] {
        rig.groups(kernels::stir(&mut state, 2), groups)?;
    }
    stir(rig, &mut rig.device.alloc(0)?, [2])?;
    rig.expect(&state, [1; 9])
}
