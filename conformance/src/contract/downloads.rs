//! Downloads that do not block.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use tripod::{Download, Error, Result};

use super::proxy::{Method, Proxy};
use super::{fresh, named, stir, stirred};
use crate::case::Group;
use crate::check::{Check, ensure, refused, same};
use crate::rig::Rig;

/// After this, a download has hung.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) fn add(group: &mut Group) {
    named!(group.plain: started_downloads_hold_their_moment, started_downloads_have_any_size,
        started_downloads_do_not_wait, started_downloads_outlive_their_sources, awaited_downloads_wake_their_task,
        started_downloads_report_late_failures);
}

fn poll(download: Download<u32>) -> Result<Vec<u32>> {
    let start = Instant::now();
    while !download.is_done()? {
        assert!(start.elapsed() < PATIENCE, "polling never ended");
        std::thread::yield_now();
    }
    download.wait()
}

type Finish = fn(Download<u32>) -> Result<Vec<u32>>;

const FINISHES: [Finish; 3] = [poll, Download::wait, pollster::block_on];

/// Runs a case on the device, and again as if that were asynchronous.
fn both_ways(rig: &Rig, case: fn(&Rig) -> Check) -> Check {
    case(rig)?;
    match rig.device.info().capabilities.asynchronous {
        true => Ok(()),
        false => case(&Proxy::asynchronous(rig)?.1),
    }
}

/// Each has what the buffer held when it started, whichever stream wrote it and whenever it ends.
fn started_downloads_hold_their_moment(rig: &Rig) -> Check {
    both_ways(rig, |rig| {
        let (rigs, mut state) = ([rig, &rig.on(&rig.device)?], rig.device.alloc(999)?);
        let mut downloads = Vec::new();
        for step in 0..9 {
            downloads.push((step, rig.stream.start_download(&state)?));
            stir(rigs[step as usize % 2], &mut state, [step + 1])?;
        }
        for (step, download) in downloads.into_iter().rev() {
            let data = FINISHES[step as usize % 3](download)?;
            same(&data, &[stirred(0, 1..=step); 999])?;
        }
        Ok(())
    })
}

fn started_downloads_have_any_size(rig: &Rig) -> Check {
    both_ways(rig, |rig| {
        let data = Vec::from_iter(0..(1 << 20) + 9u32);
        let buffer = rig.stream.upload(&data)?;
        for range in [0..0, 3..4, 1..300_001, 0..data.len()] {
            let download = rig.stream.start_download(buffer.slice(range.clone())?)?;
            ensure!(
                download.wait()? == data[range.clone()],
                "{range:?} is wrong"
            );
        }
        refused(
            (rig.stream).start_download(buffer.view().cast::<u8>()?.slice(..6)?),
            &format!(
                "cannot read a buffer on {}: its size of 6 bytes is not a multiple of 4",
                rig.device.name()
            ),
        )
    })
}

fn started_downloads_do_not_wait(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::asynchronous(rig)?;
    let mut state = rig.device.alloc(99)?;
    stir(&rig, &mut state, [5])?;
    let mut download = rig.stream.start_download(&state)?;
    *proxy.pending_polls.lock() = 1;
    ensure!(!download.is_done()?, "it was done before its event");
    same(&[proxy.waits()], &[0])?;
    same(&pollster::block_on(&mut download)?, &[5; 99])?;
    refused(
        download.wait(),
        &format!(
            "cannot finish a download on {}: its data has been taken already",
            rig.device.name()
        ),
    )
}

fn started_downloads_outlive_their_sources(rig: &Rig) -> Check {
    both_ways(rig, |rig| {
        let download = {
            let rig = fresh(rig)?;
            let mut state = rig.device.alloc(20_001)?;
            stir(&rig, &mut state, 1..4)?;
            drop(rig.stream.start_download(&state)?);
            let download = rig.stream.start_download(&state)?;
            drop(state);
            // This takes the same memory from the pool.
            rig.stream.upload(&[0u32; 20_001])?;
            download
        };
        same(&download.wait()?, &[stirred(0, 1..4); 20_001])
    })
}

/// Polls a download that seems unfinished until the proxy is told otherwise.
fn poll_in_vain(proxy: &Proxy, download: &mut Download<u32>, waker: &Waker) -> Check {
    *proxy.pending_polls.lock() = u32::MAX;
    let poll = Pin::new(download).poll(&mut Context::from_waker(waker));
    ensure!(poll.is_pending(), "it was ready before its event");
    Ok(())
}

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// The waker of the last poll is the one that counts.
fn awaited_downloads_wake_their_task(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::asynchronous(rig)?;
    let (mut state, (bell, rung)) = (rig.device.alloc(20_001)?, mpsc::channel());
    stir(&rig, &mut state, [4])?;
    let mut download = rig.stream.start_download(&state)?;
    poll_in_vain(&proxy, &mut download, Waker::noop())?;
    poll_in_vain(&proxy, &mut download, &Arc::new(Bell(bell)).into())?;
    *proxy.pending_polls.lock() = 0;
    ensure!(
        rung.recv_timeout(PATIENCE).is_ok(),
        "the task was not woken"
    );
    // A wait on that thread would take a late failure away from the program.
    same(&[proxy.waits()], &[0])?;
    same(&pollster::block_on(download)?, &[4; 20_001])
}

fn started_downloads_report_late_failures(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::asynchronous(rig)?;
    let (device, state) = (rig.device.name().to_owned(), rig.stream.upload(&[7u32; 9])?);
    let message = format!("{device} failed: a kernel faulted");
    let reason = "a kernel faulted".to_owned();
    let failure = Error::Backend { device, reason };
    for finish in FINISHES {
        proxy.fail(Method::SynchronizeEvent, &failure);
        refused(finish(rig.stream.start_download(&state)?), &message)?;
    }
    same(&rig.stream.start_download(&state)?.wait()?, &[7; 9])
}
