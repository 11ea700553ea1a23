//! Streams and events.

use std::sync::Arc;
use std::time::Instant;

use super::{Out, answer, call};
use crate::code::{Code, Result, ensure};
use crate::driver::work::{Mark, Work};
use crate::driver::{Driver, Event, Handle};

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Code {
    answer("cuStreamCreate", stream, |driver| {
        let device = driver.current()?;
        ensure(flags <= STREAM_NON_BLOCKING)?;
        Ok(driver.create_stream(device, flags != STREAM_NON_BLOCKING))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Code {
    call("cuStreamDestroy_v2", |driver| driver.destroy_stream(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Code {
    call("cuStreamSynchronize", |driver| {
        driver.wait_for_stream(stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Code {
    call("cuStreamQuery", |driver| {
        let end = driver.stream_end(stream)?;
        driver.poll(end)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    call("cuStreamWaitEvent", |driver| {
        driver.stream_end(stream)?;
        ensure(flags == 0)?;
        let event = driver
            .contexts
            .iter()
            .find_map(|context| context.events.get(&event));
        match event.ok_or(Code::INVALID_HANDLE)?.recorded {
            Some((mark, _)) => driver.submit(stream, Work::Wait(mark)).map(drop),
            None => Ok(()),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Code {
    answer("cuEventCreate", event, |driver| {
        let handle = driver.new_handle();
        let events = &mut driver.context()?.events;
        ensure(flags < 4)?;
        let timed = flags & EVENT_DISABLE_TIMING == 0;
        events.insert(
            handle,
            Event {
                timed,
                recorded: None,
            },
        );
        Ok(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Code {
    call("cuEventRecord", |driver| {
        find(driver, event)?;
        let time = Arc::default();
        let mark = driver.submit(stream, Work::Timestamp(Arc::clone(&time)))?;
        find(driver, event)?.recorded = Some((mark, time));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Code {
    call("cuEventQuery", |driver| {
        mark(driver, event)?.map_or(Ok(()), |mark| driver.poll(mark))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Code {
    call("cuEventSynchronize", |driver| {
        mark(driver, event)?.map_or(Ok(()), |mark| driver.wait_for(mark))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Code {
    answer("cuEventElapsedTime", milliseconds, |driver| {
        let (start, end) = (time(driver, start)?, time(driver, end)?);
        let (start, end) = start.zip(end).ok_or(Code::NOT_READY)?;
        // One of the two differences is zero.
        Ok(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1000.0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Code {
    call("cuEventDestroy_v2", |driver| {
        let removed = driver.context()?.events.remove(&event);
        removed.map(drop).ok_or(Code::INVALID_HANDLE)
    })
}

fn find(driver: &mut Driver, event: Handle) -> Result<&mut Event> {
    driver
        .context()?
        .events
        .get_mut(&event)
        .ok_or(Code::INVALID_HANDLE)
}

fn mark(driver: &mut Driver, event: Handle) -> Result<Option<Mark>> {
    Ok(find(driver, event)?
        .recorded
        .as_ref()
        .map(|recorded| recorded.0))
}

/// When the stream reached the event, if it has.
fn time(driver: &mut Driver, event: Handle) -> Result<Option<Instant>> {
    match find(driver, event)? {
        Event {
            timed: true,
            recorded: Some((_, time)),
        } => Ok(time.get().copied()),
        _ => Err(Code::INVALID_HANDLE),
    }
}
