//! The order of work on streams and threads, events, and dropping what is still in use.

use std::time::{Duration, Instant};

use tripod::{Buffer, Kernel};

use super::proxy::{Method, Proxy};
use super::{fresh, kernels, named, stir, stirred};
use crate::case::Group;
use crate::check::{Check, ensure, same};
use crate::rig::Rig;

/// Enough that a GPU is still at work when the next call comes.
const LEN: usize = 20_001;

pub(super) fn add(group: &mut Group) {
    named!(group.plain: transfers_run_in_order);
    named!(group.kernel: launches_run_in_order, launches_and_transfers_run_in_order, reads_wait_for_other_streams,
        writes_wait_for_other_streams, pooled_memory_waits_for_its_last_stream, one_stream_needs_no_events,
        events_order_work, events_time_work, polled_events_finish, buffers_drop_in_flight, streams_drop_in_flight,
        devices_drop_in_flight, threads_have_their_own_streams, threads_share_a_stream, threads_share_a_buffer);
    named!(group.plain: kernels_drop_in_flight);
}

fn expect_all(rig: &Rig, buffer: &Buffer<u32>, word: u32) -> Check {
    same(&rig.stream.download(buffer)?, &vec![word; buffer.len()])
}

fn transfers_run_in_order(rig: &Rig) -> Check {
    let Rig { device, stream, .. } = rig;
    let (mut source, mut history) = (device.alloc::<u32>(3)?, device.alloc::<u32>(60)?);
    for iteration in 0..20 {
        match iteration % 2 {
            0 => stream.write(&mut source, &[iteration as u32 + 1; 3])?,
            _ => stream.fill(&mut source, iteration as u32 + 1)?,
        }
        stream.copy(
            &source,
            history.slice_mut(iteration * 3..iteration * 3 + 3)?,
        )?;
    }
    same(
        &stream.download(&history)?,
        &Vec::from_iter((3..63).map(|at| at / 3)),
    )
}

/// More than a backend is likely to put in one batch, each with its own uniform.
fn launches_run_in_order(rig: &Rig) -> Check {
    let mut state = rig.device.alloc(65)?;
    stir(rig, &mut state, 0..1500)?;
    expect_all(rig, &state, stirred(0, 0..1500))
}

fn launches_and_transfers_run_in_order(rig: &Rig) -> Check {
    let Rig { device, stream, .. } = rig;
    let (mut state, mut first, mut second) = (
        stream.upload(&[1; 99])?,
        device.alloc(99)?,
        device.alloc(99)?,
    );
    stir(rig, &mut state, [2])?;
    stream.copy(&state, &mut first)?;
    stream.write(&mut state, &[3; 99])?;
    stir(rig, &mut state, [4])?;
    stream.copy(&state, &mut second)?;
    stream.fill(&mut state, 5)?;
    stir(rig, &mut second, [6])?;
    rig.over(kernels::add(&first, &second, &mut state), 99)?;
    expect_all(rig, &state, stirred(1, [2]) + stirred(3, [4, 6]) + 5)
}

fn reads_wait_for_other_streams(rig: &Rig) -> Check {
    let (rigs, mut state) = ([rig, &rig.on(&rig.device)?], rig.device.alloc(LEN)?);
    for turn in 0..4 {
        stir(rigs[turn as usize % 2], &mut state, turn * 3..turn * 3 + 3)?;
    }
    expect_all(&rig.on(&rig.device)?, &state, stirred(0, 0..12))
}

fn writes_wait_for_other_streams(rig: &Rig) -> Check {
    let mut source = rig.stream.upload(&vec![1; LEN])?;
    let mut readers = Vec::new();
    for _ in 0..2 {
        let (reader, mut sum) = (rig.on(&rig.device)?, rig.device.alloc(LEN)?);
        (0..4).try_for_each(|_| reader.over(kernels::add(&source, &source, &mut sum), LEN))?;
        readers.push((reader, sum));
    }
    rig.stream.fill(&mut source, 100)?;
    expect_all(rig, &source, 100)?;
    readers
        .iter()
        .try_for_each(|(reader, sum)| expect_all(reader, sum, 8))
}

fn pooled_memory_waits_for_its_last_stream(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    let other = rig.on(&rig.device)?;
    stir(&rig, &mut rig.device.alloc(LEN)?, 1..9)?;
    // `upload` may avoid memory that it would have to wait for.
    let mut reused = rig.device.alloc(LEN)?;
    other.stream.write(&mut reused, &vec![7; LEN])?;
    other.stream.synchronize()?;
    rig.stream.synchronize()?;
    expect_all(&other, &reused, 7)
}

fn one_stream_needs_no_events(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let events = || [Method::Record, Method::Wait].map(|method| proxy.count(method));
    launches_and_transfers_run_in_order(&rig)?;
    let table = rig.stream.upload(&[1u32; 99])?;
    ensure!(
        events() == [0, 0],
        "one stream caused {:?} records and waits",
        events()
    );
    let other = rig.on(&rig.device)?;
    (0..3).try_for_each(|_| expect_all(&other, &table, 1))?;
    ensure!(
        events() == [1, 1],
        "a second reader caused {:?} records and waits",
        events()
    );
    Ok(())
}

/// The streams share no buffer, so only the event orders them.
fn events_order_work(rig: &Rig) -> Check {
    let (other, mut state) = (rig.on(&rig.device)?, rig.device.alloc(LEN)?);
    stir(rig, &mut state, 0..8)?;
    let event = rig.stream.record()?;
    other.stream.wait(&event)?;
    other.stream.wait(&event.clone())?;
    rig.stream.wait(&event)?;
    other.stream.record()?.synchronize()?;
    ensure!(
        event.is_done()?,
        "a stream finished before an event that it waited for"
    );
    expect_all(&other, &state, stirred(0, 0..8))
}

fn events_time_work(rig: &Rig) -> Check {
    let (mut state, clock) = (rig.device.alloc(LEN)?, Instant::now());
    let start = rig.stream.record()?;
    stir(rig, &mut state, 0..4)?;
    let middle = rig.stream.record()?;
    stir(rig, &mut state, 0..4)?;
    let end = rig.stream.record()?;
    let (whole, part) = (end.elapsed_since(&start)?, middle.elapsed_since(&start)?);
    // The device's clock may run a little faster than the host's.
    let limit = clock.elapsed().mul_f64(1.1);
    ensure!(
        Duration::ZERO < part && part < whole && whole <= limit,
        "half the work took {part:?} and all of it {whole:?}, within {limit:?} on the host"
    );
    same(
        &[start.elapsed_since(&end)?, end.elapsed_since(&end)?],
        &[Duration::ZERO; 2],
    )
}

fn polled_events_finish(rig: &Rig) -> Check {
    stir(rig, &mut rig.device.alloc(LEN)?, 0..4)?;
    let (event, clock) = (rig.stream.record()?, Instant::now());
    while !event.is_done()? {
        ensure!(
            clock.elapsed() < Duration::from_secs(60),
            "an event was polled for a minute, and is not done"
        );
        std::thread::sleep(Duration::from_micros(100));
    }
    let event = rig.stream.record()?;
    rig.stream.synchronize()?;
    ensure!(
        event.is_done()?,
        "an event is not done after its stream was synchronised"
    );
    Ok(())
}

fn buffers_drop_in_flight(rig: &Rig) -> Check {
    let rig = fresh(rig)?;
    let mut sum = rig.device.alloc(LEN)?;
    for value in 1..=6 {
        let term = rig.stream.upload(&vec![value; LEN])?;
        rig.over(kernels::add(&term, &term, &mut sum), LEN)?;
        drop(term);
        rig.device.release_pool();
    }
    expect_all(&rig, &sum, 42)
}

fn streams_drop_in_flight(rig: &Rig) -> Check {
    let (other, mut state) = (rig.on(&rig.device)?, rig.device.alloc(LEN)?);
    stir(&other, &mut state, 0..8)?;
    let event = other.stream.record()?;
    drop(other);
    expect_all(rig, &state, stirred(0, 0..8))?;
    Ok(event.synchronize()?)
}

fn devices_drop_in_flight(rig: &Rig) -> Check {
    let doomed = fresh(rig)?;
    stir(&doomed, &mut doomed.device.alloc(LEN)?, 1..9)?;
    drop(doomed);
    // This may be given the memory that the dropped work still writes.
    let rig = fresh(rig)?;
    let mut state = rig.device.alloc(LEN)?;
    stir(&rig, &mut state, 1..3)?;
    expect_all(&rig, &state, stirred(0, 1..3))
}

/// A new kernel may also lie where a dropped one did.
fn kernels_drop_in_flight(rig: &Rig) -> Check {
    let mut state = rig.device.alloc::<u32>(LEN)?;
    for factor in [3, 5, 7] {
        let source = kernels::stir::kernel()
            .source()
            .replace("31", &factor.to_string());
        let kernel = Kernel::from_wgsl(tripod::Wgsl::from(&*source).entry("stir"))?;
        rig.stream.launch(
            kernel
                .call()
                .bind("state", &mut state)
                .value("value", 1u32)
                .over(LEN),
        )?;
    }
    expect_all(rig, &state, (5 + 1) * 7 + 1)
}

/// Calls `work` on four threads at once.
pub(super) fn on_threads(work: impl Fn(u32) -> Check + Sync) -> Check {
    std::thread::scope(|scope| {
        let work = &work;
        let threads = [0, 1, 2, 3].map(|index| scope.spawn(move || work(index)));
        let join = |thread: std::thread::ScopedJoinHandle<'_, Check>| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().try_for_each(join)
    })
}

/// Allocates, launches and reads, over and over.
fn churn(rig: &Rig, thread: u32) -> Check {
    for iteration in 0..8 {
        let mut state = rig.stream.upload(&[thread; 777])?;
        stir(rig, &mut state, iteration..iteration + 3)?;
        expect_all(rig, &state, stirred(thread, iteration..iteration + 3))?;
    }
    Ok(())
}

fn threads_have_their_own_streams(rig: &Rig) -> Check {
    // With a new device, they also race to load the kernel.
    let device = fresh(rig)?.device;
    on_threads(|thread| churn(&rig.on(&device)?, thread))
}

fn threads_share_a_stream(rig: &Rig) -> Check {
    on_threads(|thread| churn(rig, thread))
}

fn threads_share_a_buffer(rig: &Rig) -> Check {
    let (ones, sum) = (
        rig.stream.upload(&vec![1; LEN])?,
        rig.device.alloc(LEN)?.into_shared(),
    );
    on_threads(|_| {
        let own = rig.on(&rig.device)?;
        (0..6).try_for_each(|_| own.over(kernels::add(&ones, &ones, sum.view_mut()), LEN))
    })?;
    expect_all(rig, &sum, 48)
}
